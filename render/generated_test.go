package render

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"
)

var everyDraw = secret("all",
	`alphaNum: {{ randAlphaNum 16 | quote }}`,
	`alpha: {{ 12 | randAlpha | quote }}`,
	`ascii: {{ randAscii 20 | b64enc | quote }}`,
	`numeric: {{ randNumeric 12 | quote }}`,
	`bytes: {{ randBytes 24 | quote }}`,
	`int: {{ randInt 100000000 999999999 | quote }}`,
	`uuid: {{ quote uuidv4 }}`,
	`shuffled: {{ shuffle "abcdefghijklmnop" }}`,
	`htpasswd: {{ htpasswd "admin" "given" | quote }}`,
	`aes: {{ encryptAES "key" "text" | quote }}`,
	`key: {{ genPrivateKey "ecdsa" | quote }}`,
	`tpl: {{ tpl "{{ randAlphaNum 9 | lower }}" . | quote }}`,
)

// managed keeps a password through lookup, and draws all of them in one helper, as many public charts do.
const managed = `{{- define "password" }}
{{- $live := (lookup "v1" "Secret" "default" "db").data }}
{{- if $live }}{{ with get $live .key }}{{ b64dec . }}{{ else }}{{ randAlphaNum 10 }}{{ end }}
{{- else if .root.Release.IsUpgrade }}{{ fail "give your current password" }}
{{- else }}{{ randAlphaNum 10 }}{{ end }}
{{- end }}`

func managedKeys(keys ...string) files {
	var lines []string
	for _, key := range keys {
		lines = append(lines, key+`: {{ include "password" (dict "key" "`+key+`" "root" $) | quote }}`)
	}
	return files{"templates/_helpers.tpl": managed, "templates/db.yaml": secret("db", lines...)}
}

func TestDrawsAreRandomUnlessRememberedOrPinned(t *testing.T) {
	c := oneTemplate(t, everyDraw)
	first, second := newInstallation(t), newInstallation(t)
	first.apply(Input{Chart: c})
	second.apply(Input{Chart: c})
	for key, value := range first.secrets() {
		if second.secrets()[key] == value {
			t.Errorf("%s is the same in two releases", key)
		}
	}
	again := mustRender(t, Input{Chart: c, Environment: Environment{Generated: first.generated}})
	if diff := cmp.Diff(printed(t, first.out), printed(t, again)); diff != "" {
		t.Errorf("a remembered value changed:\n%s", diff)
	}

	pinned := Input{Chart: oneTemplate(t, everyDraw+certificates+secret("clock", `now: {{ now | date "2006-01-02T15" }}`)), Environment: Environment{Repeatable: true}}
	if diff := cmp.Diff(printed(t, mustRender(t, pinned)), printed(t, mustRender(t, pinned))); diff != "" {
		t.Errorf("a pinned value changed:\n%s", diff)
	}
}

func TestDrawsHaveSprigsShape(t *testing.T) {
	release := newInstallation(t)
	release.apply(Input{Chart: oneTemplate(t, everyDraw+secret("back", `aes: {{ encryptAES "key" "sixteen bytes..." | decryptAES "key" }}`))})
	for key, pattern := range map[string]string{
		"all/alphaNum": `[[:alnum:]]{16}`, "all/alpha": `[[:alpha:]]{12}`, "all/numeric": `\d{12}`, "all/bytes": `[\w+/]{32}`,
		"all/uuid": `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}`, "all/htpasswd": `admin:\$2a\$10\$.{53}`, "all/shuffled": `[a-p]{16}`,
		"all/key": `(?s)-----BEGIN EC PRIVATE KEY.*`, "back/aes": `sixteen bytes\.\.\.`,
	} {
		if got := release.secrets()[key]; !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
			t.Errorf("%s is %q", key, got)
		}
	}
}

func TestValuesKeepTheirPlacesWhenTheChartChanges(t *testing.T) {
	const a, b, added = `a: {{ randAlphaNum 16 }}x`, `b: {{ randAlphaNum 16 }}x`, `new: {{ randAlphaNum 16 }}x`
	one := func(text string) files { return files{"templates/t.yaml": text} }
	loop := func(names string) files {
		return one(secret("s", `{{- range list `+names+` }}`, `{{ . }}: {{ randAlphaNum 16 }}x`, `{{- end }}`))
	}
	// Nothing but their order tells these apart.
	alike := func(names ...string) files {
		var text string
		for _, name := range names {
			text += secret(name, a)
		}
		return one(text)
	}
	helper := func(keys ...string) files {
		var lines []string
		for _, key := range keys {
			lines = append(lines, key+`: {{ template "draw" }}x`)
		}
		return one(`{{ define "draw" }}{{ randAlphaNum 16 }}{{ end }}` + secret("s", lines...))
	}
	byVariable := func(keys ...string) files {
		content := managedKeys(keys...)
		content["templates/db.yaml"] = strings.NewReplacer("{{ include", "{{ $p := include", "| quote }}", "}}{{ quote $p }}").Replace(content["templates/db.yaml"])
		return content
	}
	for name, test := range map[string]struct {
		before, after files
		// needsCluster is set where the values can be told apart only by where they are live.
		needsCluster bool
	}{
		"a password is added above":    {before: one(secret("s", a, b)), after: one("# comment\n" + secret("s", added, b, a))},
		"a template is added":          {before: one(secret("s", a)), after: files{"templates/t.yaml": secret("s", a), "templates/z.yaml": secret("z", a)}},
		"a list gains an entry":        {before: loop(`"a" "b"`), after: loop(`"new" "a" "b"`)},
		"a helper gains a caller":      {before: helper("a", "b"), after: helper("new", "a", "b")},
		"a helper with lookup does":    {before: managedKeys("a", "b"), after: managedKeys("new", "a", "b"), needsCluster: true},
		"like callers of it do":        {before: byVariable("a"), after: byVariable("a", "new"), needsCluster: true},
		"the file is renamed":          {before: one(secret("s", a, b)), after: files{"templates/u.yaml": secret("s", a, b)}, needsCluster: true},
		"the length changes":           {before: one(secret("s", a)), after: one(secret("s", `a: {{ randAlphaNum 32 }}x`)), needsCluster: true},
		"a like draw is added above":   {before: alike("a", "b"), after: alike("new", "a", "b"), needsCluster: true},
		"a like draw is removed above": {before: alike("gone", "a", "b"), after: alike("a", "b"), needsCluster: true},
		"every draw is moved":          {before: one(everyDraw + certificates), after: files{"templates/u.yaml": everyDraw + certificates}, needsCluster: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release := newInstallation(t)
			release.apply(Input{Chart: loadChart(t, test.before)})
			before := release.secrets()
			if !test.needsCluster {
				clear(release.objects)
			}
			for range 2 {
				release.apply(Input{Chart: loadChart(t, test.after)})
				after := release.secrets()
				for key, value := range before {
					if after[key] != value {
						t.Errorf("%s changed", key)
					}
				}
				if values := slices.Sorted(maps.Values(after)); !strings.Contains(name, "every") && len(slices.Compact(values)) != len(after) {
					t.Errorf("two keys share a value: %q", after)
				}
				before = after
			}
		})
	}
}

func TestARealChangeLandsAroundAGeneratedValue(t *testing.T) {
	const template = `url: postgres://app:{{ randAlphaNum 16 }}@{{ .Values.host }}/db`
	release := newInstallation(t)
	release.apply(Input{Chart: oneTemplate(t, secret("s", template)), Values: set(t, "host=old")})
	want := strings.Replace(release.secrets()["s/url"], "@old/", "@new/", 1)
	for _, file := range []string{"templates/t.yaml", "templates/moved.yaml"} {
		release.apply(Input{Chart: loadChart(t, files{file: secret("s", template)}), Values: set(t, "host=new")})
		if got := release.secrets()["s/url"]; got != want {
			t.Errorf("from %s, got %s, want %s", file, got, want)
		}
		want = strings.Replace(want, "@old/", "@new/", 1)
		release.apply(Input{Chart: loadChart(t, files{file: secret("s", template)}), Values: set(t, "host=old")})
	}
}

func TestAHashFollowsItsPassword(t *testing.T) {
	c := oneTemplate(t, secret("s", `auth: {{ htpasswd "admin" .Values.password | quote }}`))
	release := newInstallation(t)
	release.apply(Input{Chart: c, Values: set(t, "password=first")})
	before := release.secrets()["s/auth"]
	release.apply(Input{Chart: c, Values: set(t, "password=second")})
	if release.secrets()["s/auth"] == before {
		t.Error("the hash is still that of the old password")
	}
}

func TestAnUpgradeThatWouldReplaceAValueIsRefused(t *testing.T) {
	for name, before := range map[string]string{
		"held as it is": `token: {{ randAlphaNum 16 }}x`,
		"transformed":   `token: {{ randAlphaNum 16 | sha1sum }}x`,
	} {
		t.Run(name, func(t *testing.T) {
			release := newInstallation(t)
			release.apply(Input{Chart: oneTemplate(t, secret("s", before))})
			old := release.secrets()["s/token"]
			in := Input{Chart: oneTemplate(t, secret("s", `token: {{ randAlphaNum 20 | sha256sum }}x`))}
			wantError(t, release.try(in), `Secret/s key "token"`, "--regenerate Secret/s")

			in.Regenerate = manifest.Targets{"secret/s"}
			release.apply(in)
			if release.secrets()["s/token"] == old {
				t.Error("--regenerate changed nothing")
			}
			in.Regenerate = nil
			release.apply(in)
		})
	}
}

func TestRegenerateDrawsOnlyWhatItNames(t *testing.T) {
	content := managedKeys("a", "b")
	content["templates/other.yaml"] = `{{ $shared := randAlphaNum 16 }}` + secret("one", `own: {{ uuidv4 | sha1sum }}x`, `shared: {{ $shared }}x`) +
		secret("two", `own2: {{ uuidv4 }}`, `shared: {{ $shared }}x`) + deployment
	for target, want := range map[manifest.Target][]string{
		"Secret/db":      {"db/a", "db/b"},
		"Secret/one":     {"one/own", "one/shared", "two/shared"},
		"Deployment/app": nil,
	} {
		t.Run(string(target), func(t *testing.T) {
			release, in := newInstallation(t), Input{Chart: loadChart(t, maps.Clone(content))}
			release.apply(in)
			before := release.secrets()
			release.apply(Input{Chart: in.Chart, Environment: Environment{Regenerate: manifest.Targets{target}}})
			after, regenerated := release.secrets(), printed(t, release.out)
			if diff := cmp.Diff(want, changedKeys(before, after)); diff != "" {
				t.Errorf("changed (-want +got):\n%s", diff)
			}
			clear(release.objects)
			release.apply(in)
			if printed(t, release.out) != regenerated {
				t.Error("the new values were not remembered")
			}
		})
	}
}

const deployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  template:
    metadata:
      annotations:
        checksum/db: {{ include (print .Template.BasePath "/db.yaml") . | sha256sum }}
`

func changedKeys(before, after map[string]string) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if before[key] != after[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestAChartThatUsesLookupConvergesAndSurvivesTheLossOfItsSecret(t *testing.T) {
	content := managedKeys("a", "b")
	content["templates/app.yaml"] = deployment + `        checksum/a: {{ include "password" (dict "key" "a" "root" $) | sha256sum }}`
	release, in := newInstallation(t), Input{Chart: loadChart(t, content)}
	release.apply(in)
	want := release.rendered()
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"nothing changed", func() {}},
		{"the Secret was deleted", func() { delete(release.objects, reference{"v1", "Secret", "", "db"}) }},
		{"the release was deleted", func() { clear(release.objects) }},
	} {
		step.do()
		release.apply(in)
		if !cmp.Equal(want, release.rendered()) {
			t.Errorf("the render differs after %s", step.name)
		}
	}
}

func TestAChartNeedNotBeToldThePasswordsThatAreKept(t *testing.T) {
	demand := func(value, message string) string {
		return `{{ if and .Release.IsUpgrade (not .Values.` + value + `) }}{{ fail "` + message + `" }}{{ end }}`
	}
	for name, test := range map[string]struct{ notes, wantErr string }{
		"a password":          {notes: demand("auth.password", "'auth.password' must not be empty")},
		"in other words":      {notes: demand("auth.password", "Bitte --set auth.password=… angeben")},
		"one after the other": {notes: demand("auth.password", "give auth.password") + demand("auth.token", "give auth.token")},
		"a migration":         {notes: demand("migrated", "Migrate your data first, and set migrated"), wantErr: "Migrate your data"},
		"no value at all":     {notes: `{{ if .Release.IsUpgrade }}{{ fail "You must provide your current passwords" }}{{ end }}`, wantErr: "You must"},
		"one that is no cure": {notes: demand("migrated", "Back up auth.password, and migrate"), wantErr: "Back up"},
		"and then another":    {notes: demand("auth.password", "give auth.password") + demand("migrated", "Migrate"), wantErr: "Migrate"},
	} {
		t.Run(name, func(t *testing.T) {
			release, in := newInstallation(t), Input{Chart: loadChart(t, files{
				valuesFile: `{auth: {password: "", token: ""}, migrated: ""}`, "templates/NOTES.txt": test.notes,
				"templates/t.yaml": secret("s", `a: {{ .Values.auth.password | default uuidv4 }}`, `b: {{ .Values.auth.token | default uuidv4 }}`),
			})}
			release.apply(in)
			before := release.secrets()
			if err := release.try(in); test.wantErr != "" {
				wantError(t, err, test.wantErr)
			} else if err != nil || changedKeys(before, release.secrets()) != nil {
				t.Errorf("the upgrade failed, or changed a value: %v", err)
			}
		})
	}
}

func TestTemplatesSeeTheRelease(t *testing.T) {
	moment := ReleaseInfo{Revision: 7, Upgrade: true, Time: time.Date(2030, 5, 6, 23, 30, 0, 0, time.FixedZone("", -3600))}
	for template, want := range map[string]string{
		`{{ now | date "2006-01-02" }} {{ now.Year }} {{ htmlDate "" }}`:                            "2030-05-07 2030 2030-05-07",
		`{{ .Release.Revision }} {{ .Release.IsInstall }}`:                                          "7 false",
		`{{ with .Release }}{{ .IsUpgrade }}{{ end }}`:                                              "true",
		`{{ tpl .Values.text . }}`:                                                                  "7",
		`{{ toJson $ | contains "\"Revision\":7" }}`:                                                "true",
		`{{ $.YAML | contains "Revision: 7" }}`:                                                     "true",
		`{{ .PathValue "Release.Revision" }}`:                                                       "7",
		`{{ range $key, $v := $ }}{{ if hasPrefix "Rel" $key }}{{ $v.Revision }}{{ end }}{{ end }}`: "7",
		`{{ .Release.Name }} {{ .Release.Namespace }}`:                                              "app default",
	} {
		out := mustRender(t, Input{Chart: oneTemplate(t, "a: "+template), Values: valuesFrom(t, "v.yaml", `text: "{{ .Release.Revision }}"`), Environment: Environment{Release: moment}})
		if got := printed(t, out); !strings.HasSuffix(got, "a: "+want+"\n") || out.UsesRelease == (want == "app default") {
			t.Errorf("%s gives %q, and UsesRelease is %v", template, got, out.UsesRelease)
		}
	}
}

func TestRefreshKeepsTodaysValuesInAnOldRevision(t *testing.T) {
	c := oneTemplate(t, `{{ $p := randAlphaNum 16 }}`+secret("s", `url: "db://{{ $p }}@{{ .Values.host }}"`, `encoded: {{ b64enc $p }}`,
		`hash: {{ bcrypt $p | quote }}`, `given: {{ bcrypt .Values.host | quote }}`)+certificates)
	release := newInstallation(t)
	release.apply(Input{Chart: c, Values: set(t, "host=old")})
	old, then, before := release.rendered(), release.generated, release.secrets()
	release.apply(Input{Chart: c, Values: set(t, "host=new"), Environment: Environment{Regenerate: manifest.Targets{"Secret/*"}}})
	want := release.secrets()
	want["s/url"], want["s/given"] = strings.Replace(want["s/url"], "@new", "@old", 1), before["s/given"]

	release.rollBackTo(Rendered{Objects: old, Generated: then})
	if keys := changedKeys(want, release.secrets()); keys != nil {
		t.Errorf("wrong after the rollback: %s", keys)
	}
}

// A release's record outlives the binary that wrote it, so keys must not change.
func TestStoredValuesAreFoundAgain(t *testing.T) {
	const record = `{
		"demo/templates/db.yaml#047945bce5929de97cd9a2bb/ac8ab9ac876cb81c6c824e5e#1": {"text": "NlINE4JNhc"},
		"demo/templates/t.yaml#0ce4959409e6b5e1fa722f5b#1": {"text": "a9790cc3-4d0c-4bfa-8b0d-9201e768267a"},
		"demo/templates/t.yaml#f348bc1228ad7d8f84b06f03#1": {"text": "a hash", "input": "salted:b48a3d7653882a5b4f13faee"}
	}`
	var generated Generated
	must(t, json.Unmarshal([]byte(record), &generated))
	content := managedKeys("a")
	content["templates/t.yaml"] = secret("s", `{{- range $name := list "x" }}`, `b: {{ uuidv4 }}`, `{{- end }}`, `c: {{ $c := bcrypt "given" }}{{ $c }}`)
	out := mustRender(t, Input{Chart: loadChart(t, content), Environment: Environment{Generated: generated}})
	if diff := cmp.Diff(generated.Secrets(), out.Generated.Secrets()); diff != "" {
		t.Error(diff)
	}
	for _, value := range generated.Secrets() {
		if !strings.Contains(printed(t, out), value) {
			t.Errorf("%q is not rendered", value)
		}
	}
}
