package render

import (
	"fmt"
	"strings"
	"testing"
)

const usersFile = "users.yaml: |\n  {{- range .Values.users }}\n    - username: {{ .username }}\n      password: {{ randAlphaNum 16 }}\n      role: {{ .role }}\n  {{- end }}"

func passwordOf(file, user string) string {
	_, rest, _ := strings.Cut(file, "username: "+user+"\n  password: ")
	return rest[:16]
}

func TestUsersWhoSwapRolesKeepTheirPasswords(t *testing.T) {
	c, r := oneTemplate(t, secret("s", usersFile)), newInstallation(t)
	r.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "users: [{username: ann, role: admin}, {username: bob, role: reader}]")})
	before := r.secrets()["s/users.yaml"]
	r.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "users: [{username: ann, role: reader}, {username: bob, role: admin}]")})
	if after := r.secrets()["s/users.yaml"]; passwordOf(before, "ann") != passwordOf(after, "ann") {
		t.Errorf("\n%s\nbecame\n%s", before, after)
	}
}

func TestANewUserInheritsNothing(t *testing.T) {
	c, r := oneTemplate(t, secret("s", "users: |", "{{- range .Values.users }}", "  {{ .login }}:{{ randAlphaNum 16 }}", "{{- end }}")), newInstallation(t)
	r.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "users: [{login: a, role: admin}, {login: b, role: reader}]")})
	before := r.secrets()["s/users"]
	r.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "users: [{login: a, role: admin}, {login: z, role: reader}]")})
	if after := r.secrets()["s/users"]; strings.Contains(after, before[21:37]) {
		t.Errorf("%q became %q", before, after)
	}
}

func TestAGivenPasswordIsReadBackAsItIs(t *testing.T) {
	for name, test := range map[string][2]string{
		"lower":    {`{{ .Values.p | default (randAlphaNum 16 | lower) | quote }}`, "MyOwnPassword"},
		"unquoted": {`{{ if .Values.p }}{{ quote .Values.p }}{{ else }}x{{ randAlphaNum 16 }}{{ end }}`, "xmy pass #1"},
	} {
		t.Run(name, func(t *testing.T) {
			c, r := oneTemplate(t, secret("db", "p: "+test[0])), newInstallation(t)
			r.apply(Input{Chart: c, Values: set(t, "p="+test[1])})
			if err := r.try(Input{Chart: c}); err == nil && r.secrets()["db/p"] != test[1] {
				t.Errorf("%q silently became %q", test[1], r.secrets()["db/p"])
			}
		})
	}
}

func TestASelfSignedCertificateDoesNotBecomeTheCA(t *testing.T) {
	r := newInstallation(t)
	r.apply(Input{Chart: oneTemplate(t, `{{ $ca := genSelfSignedCert "s" nil (list "s") 365 }}`+"\n"+tlsSecret("server", "$ca"))})
	r.apply(Input{Chart: oneTemplate(t, `{{ $ca := genCA "ca" 3650 }}{{ $s := genSignedCert "s" nil (list "s") 365 $ca }}`+"\n"+tlsSecret("server", "$s"))})
	verifyTLS(t, r.secrets(), "server", "s")
}

func TestAChartThatChecksItsPassword(t *testing.T) {
	// The probe's values fail this check, so that nothing transformed is traced.
	text := `{{ range .Values.users }}{{ $p := randAscii 60 }}{{ if regexMatch "^[[:alnum:]]+$" $p }}{{ fail "needs a symbol" }}{{ end }}` + "\n" +
		secret("{{ . }}", "p: {{ sha256sum $p | quote }}") + "{{ end }}"
	r, values := newInstallation(t), set(t, "users={a}")
	r.apply(Input{Chart: oneTemplate(t, text), Values: values})
	before := r.secrets()
	if err := r.try(Input{Chart: loadChart(t, files{"templates/moved.yaml": text}), Values: values}); err == nil && changedKeys(before, r.secrets()) != nil {
		t.Error("it changed, and was not refused")
	}
}

func TestAChartThatGainsBase64(t *testing.T) {
	r := newInstallation(t)
	r.apply(Input{Chart: oneTemplate(t, "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {p: {{ randBytes 24 }}}}")})
	before := r.secrets()
	if err := r.try(Input{Chart: oneTemplate(t, "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {p: {{ randAlphaNum 24 | b64enc }}}}")}); err == nil && changedKeys(before, r.secrets()) != nil {
		t.Errorf("%q silently became %q", before, r.secrets())
	}
}

func TestAHashInANonSecretSurvivesAdoption(t *testing.T) {
	dir := writeChart(t, files{"templates/t.yaml": "{apiVersion: a.io/v1, kind: A, metadata: {name: a}, spec: {key: x{{ randAlphaNum 24 | sha256sum | trunc 32 }}}}"})
	c, err := Load(t.Context(), Source{Chart: dir})
	must(t, err)
	r := newInstallation(t)
	r.installWithHelm(dir)
	before := fmt.Sprint(r.objects)
	if err := r.try(Input{Chart: c, Environment: Environment{LiveValues: Adopting}}); err == nil && fmt.Sprint(r.objects) != before {
		t.Errorf("it changed, and was not refused; warnings %q", r.out.Warnings)
	}
}

// With no field that names them, nothing says whether an item was edited or replaced.
func TestItemsWithoutAnyNameAreNeverGuessedAt(t *testing.T) {
	c := oneTemplate(t, secret("s", strings.ReplaceAll(usersFile, ".username", ".who")))
	for after, wantErr := range map[string]bool{
		"[{who: ann, role: owner}, {who: bob, role: reader}]": false,
		"[{who: ann, role: reader}, {who: bob, role: admin}]": true,
	} {
		r := newInstallation(t)
		r.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "users: [{who: ann, role: admin}, {who: bob, role: reader}]")})
		want := passwordOf(r.secrets()["s/users.yaml"], "ann")
		err := r.try(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "users: "+after)})
		if (err != nil) != wantErr || passwordOf(r.secrets()["s/users.yaml"], "ann") != want {
			t.Errorf("%s: the password has changed, or the error is %v", after, err)
		}
	}
}
