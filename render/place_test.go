package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/manifest"
)

func TestDrawsInTplKeepTheirPlaces(t *testing.T) {
	c := oneTemplate(t, `{{ define "render" }}{{ tpl .value .context }}{{ end }}`+
		secret("s", `{{- range $k, $v := .Values.s }}`, `{{ $k }}: {{ include "render" (dict "value" $v "context" $) }}x`, `{{- end }}`))
	apply := func(release *installation, a, b, suffix string) map[string]string {
		const draw = `: "{{ randAlphaNum 12 }}`
		clear(release.objects)
		release.apply(Input{Chart: c, Values: valuesFrom(t, "v.yaml", "s: {"+a+draw+suffix+`", `+b+draw+`"}`)})
		return release.secrets()
	}
	release := newInstallation(t)
	before, after := apply(release, "b", "c", ""), apply(release, "c", "d", "-changed")
	if after["s/c"] != strings.TrimSuffix(before["s/c"], "x")+"-changedx" || after["s/d"] == before["s/b"] || after["s/d"] == before["s/c"] {
		t.Errorf("%v became %v", before, after)
	}
}

func TestSeparateObjectsNeverShareADraw(t *testing.T) {
	const include = `{{ include (print $.Template.BasePath "/one.yaml") `
	one := func(name string) string {
		return "{{ with " + name + " }}\n" + secret("{{ . }}", `p: {{ uuidv4 }}`) + "{{ end }}"
	}
	for name, content := range map[string]files{
		"a file with its own context": {
			"templates/one.yaml": one("first (.t | default (list 0))"), "templates/t.yaml": `{{ range list "a" "b" }}` + include + `(dict "t" (list .)) }}{{ end }}`,
		},
		"a file in a range": {
			"templates/one.yaml": one(".Values.t"),
			"templates/t.yaml":   `{{ range list "a" "b" }}{{ $_ := set $.Values "t" . }}` + include + `$ }}{{ $_ := unset $.Values "t" }}{{ end }}`,
		},
		"aliases": {
			chartFile:              chartYAML("demo") + "dependencies: [{name: db, version: 1.0.0, alias: a}, {name: db, version: 1.0.0, alias: b}]",
			"charts/db/Chart.yaml": chartYAML("db"), "charts/db/" + topologyFile: "p: {{ uuidv4 }}",
			"charts/db/templates/t.yaml": secret("{{ .Chart.Name }}", "p: {{ .Values.p }}"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			release := newInstallation(t)
			release.apply(Input{Chart: loadChart(t, content)})
			if values := slices.Compact(slices.Sorted(maps.Values(release.secrets()))); len(values) != 2 {
				t.Errorf("got %v", release.secrets())
			}
		})
	}
}

func TestAnUnrelatedArgumentMovesNoValue(t *testing.T) {
	c := oneTemplate(t, `{{ define "p" }}{{ uuidv4 }}{{ end }}`+secret("s", `p: {{ include "p" .Values.db | sha256sum }}x`))
	release := newInstallation(t)
	release.apply(Input{Chart: c, Values: set(t, "db.tag=v1")})
	before := release.secrets()
	release.apply(Input{Chart: c, Values: set(t, "db.tag=v2")})
	if changedKeys(before, release.secrets()) != nil || len(release.generated.store) != 1 {
		t.Errorf("it changed, or %d values are remembered", len(release.generated.store))
	}
}

func TestAnUnusedValueMovesNoDraw(t *testing.T) {
	c := loadChart(t, files{
		valuesFile: `text: '{{ include "demo/templates/drawn.yaml" . }}'`, "templates/drawn.yaml": "# {{ uuidv4 }}",
		"templates/t.yaml": `{{ define "r" }}{{ tpl .Values.text . }}{{ end }}{{ range list "a" "b" }}{{ include "r" $ }}{{ end }}`,
	})
	keys := func(values *Values) []string {
		return slices.Sorted(maps.Keys(mustRender(t, Input{Chart: c, Values: values}).Generated.store))
	}
	if without, with := keys(nil), keys(valuesFrom(t, "v.yaml", `unused: "{{ uuidv4 }}"`)); !slices.Equal(without, with) {
		t.Errorf("%v became %v", without, with)
	}
}

// places returns every scalar of the last render by its object's name and its path. An entry of a list goes by
// its login or name.
func (i *installation) places() map[string]string {
	places := map[string]string{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				visit(path+"/"+key, item)
			}
		case []any:
			for _, item := range value {
				entry := item.(map[string]any)
				visit(fmt.Sprint(path, "/", cmp.Or(entry["login"], entry["name"])), entry["value"])
			}
		default:
			places[path] = fmt.Sprint(value)
		}
	}
	for _, object := range i.rendered() {
		for _, key := range []string{"stringData", "data", "spec"} {
			if content := object.Object[key]; content != nil {
				visit(object.GetName(), content)
			}
		}
	}
	return places
}

// Each template is rendered for a list of users, and then for that list reversed and added to, from another
// file, and with nothing live to learn from.
func TestAValueStaysInAnyKindOfField(t *testing.T) {
	each := func(text string) string { return "{{ range .Values.users }}" + text + "{{ end }}" }
	perUser := func(draw string) string { return each(secret("{{ .login }}", "p: {{ "+draw+" | quote }}")) }
	resource := func(entry string) string {
		return "{apiVersion: a.io/v1, kind: A, metadata: {name: a}, spec: {users: [" + each(entry+",") + "]}}"
	}
	for name, template := range map[string]string{
		"one letter":             perUser("randAlpha 1"),
		"one letter in one case": perUser("randAlpha 1 | lower"),
		"the first letter":       perUser("randAlpha 9 | trunc 1"),
		"a cut UUID":             perUser("uuidv4 | trunc 8"),
		"base64 thrice":          perUser("randAlphaNum 9 | b64enc | b64enc | b64enc"),
		"any character":          perUser("randAscii 20"),
		"a hash of a lost one":   perUser("htpasswd .login (randAlphaNum 12)"),
		"a private key":          perUser(`genPrivateKey "ecdsa"`),
		"an indented key":        perUser(`genPrivateKey "ed25519" | nindent 4`),
		"a strong password":      perUser(`print (lower (randAlpha 1)) (randNumeric 1) (randAscii 10 | b64enc | substr 5 12) | shuffle`),
		"twenty in one hash":     each(`{{ $all := "" }}{{ range 20 }}{{ $all = print $all (randAlpha 4) }}{{ end }}` + secret("{{ .login }}", "p: {{ sha1sum $all | quote }}")),
		"raw bytes":              each("\n---\n{apiVersion: v1, kind: Secret, metadata: {name: {{ .login }}}, data: {p: {{ randBytes 32 }}}}"),
		"a list without names":   resource(`{login: {{ .login }}, value: x{{ randAlphaNum 12 }}}`),
		"a list with names":      resource(`{name: {{ .login }}, value: x{{ randAlphaNum 12 }}}`),
		"a number":               resource(`{name: {{ .login }}, value: {{ randInt 1000 9000 }}}`),
		"a hash without a name":  resource(`{login: {{ .login }}, value: x{{ randAlphaNum 12 | sha1sum }}}`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release := newInstallation(t)
			release.apply(Input{Chart: oneTemplate(t, template), Values: valuesFrom(t, "v.yaml", "users: [{login: a}, {login: b, role: reader}]")})
			before := release.places()
			clear(release.objects)
			release.apply(Input{
				Chart:  loadChart(t, files{"templates/moved.yaml": template}),
				Values: valuesFrom(t, "v.yaml", "users: [{login: new}, {login: b, role: writer}, {login: a}]"),
			})
			after := release.places()
			if keys := changedKeys(before, after); keys != nil || len(before) != 2 || len(after) != 3 {
				t.Errorf("%v became %v", before, after)
			}
		})
	}
}

func TestAGeneratedNameStays(t *testing.T) {
	c := oneTemplate(t, `{{ range .Values.users }}`+secret("{{ .login }}-{{ randAlphaNum 5 | lower }}", "p: {{ uuidv4 }}")+"{{ end }}")
	release := newInstallation(t)
	release.apply(Input{Chart: c, Values: set(t, "users[0].login=a,users[1].login=b")})
	before := release.places()
	release.apply(Input{Chart: c, Values: set(t, "users[0].login=b,users[1].login=a")})
	if after := release.places(); !maps.Equal(before, after) {
		t.Errorf("%v became %v", before, after)
	}
}

func TestACopyThatWouldReplaceAnotherValueIsRefused(t *testing.T) {
	release := newInstallation(t)
	release.apply(Input{Chart: oneTemplate(t, `{{ $p := uuidv4 }}`+secret("a", "p: {{ $p }}")+secret("b", "p: {{ uuidv4 }}"))})
	before := release.secrets()
	in := Input{Chart: oneTemplate(t, `{{ $p := uuidv4 }}`+secret("a", "p: {{ $p }}")+secret("b", "p: {{ $p }}"))}
	wantError(t, release.try(in), `Secret/b key "p"`)
	in.Regenerate = manifest.Targets{"Secret/b"}
	release.apply(in)
	if after := release.secrets(); after["a/p"] != before["a/p"] || after["b/p"] != before["a/p"] || len(release.out.Warnings) > 0 {
		t.Errorf("%v became %v, with the warnings %q", before, after, release.out.Warnings)
	}
}

// BenchmarkAddingASecret shows that the time grows with the number of Secrets, and not with its square.
func BenchmarkAddingASecret(b *testing.B) {
	for name, draw := range map[string]string{"plain": "randAlphaNum 16", "hashed": "randAlphaNum 16 | sha256sum"} {
		c := oneTemplate(b, `{{ range untilStep (int .Values.from) (int .Values.to) 1 }}`+secret("s{{ . }}", "p: {{ "+draw+" | quote }}")+"{{ end }}")
		for _, count := range []int{400, 1600, 6400} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				release := newInstallation(b)
				release.apply(Input{Chart: c, Values: set(b, fmt.Sprint("from=1,to=", count+1))})
				in := Input{Chart: c, Values: set(b, fmt.Sprint("from=0,to=", count+1))}
				in.Generated, in.Lookup, in.LiveValues = release.generated, release.lookup, Upgrading
				for b.Loop() {
					mustRender(b, in)
				}
			})
		}
	}
}
