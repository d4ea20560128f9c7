package diff_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

func object(t *testing.T, kind, body string) []*manifest.Object {
	t.Helper()
	if !strings.Contains(body, "metadata:") {
		body += "\nmetadata: {name: x}"
	}
	objects, err := manifest.Parse("test", []byte("apiVersion: v1\nkind: "+kind+"\n"+body))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func printed(t *testing.T, entries []diff.Entry, style diff.Style) string {
	t.Helper()
	var out strings.Builder
	if err := (diff.Report{Sections: []diff.Section{{Entries: entries}}}).Print(&out, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFields(t *testing.T) {
	for name, test := range map[string]struct {
		kind, before, after string
		want                []string
	}{
		"a number":      {"Pod", "spec: {replicas: 1}", "spec: {replicas: 2}", []string{"~ spec.replicas: 1 → 2"}},
		"a type":        {"Pod", "spec: {port: 80, a: b}", `spec: {port: "80", a: ""}`, []string{`~ spec.a: b → ""`, `~ spec.port: 80 → "80"`}},
		"false and 0":   {"Pod", "spec: {a: false}", "spec: {b: 0}", []string{"- spec.a: false", "+ spec.b: 0"}},
		"an empty map":  {"Pod", "spec: {}", "spec: {emptyDir: {}}", []string{"+ spec.emptyDir: {}"}},
		"only spelling": {"Pod", "spec: {a: 1.0, b: 'x', c: null} # note", `spec: {b: "x", a: 1}`, nil},
		"what the server sets": {"Pod", "metadata: {name: x, labels: {}}",
			"metadata: {name: x, uid: u, generation: 2, annotations: {kubectl.kubernetes.io/last-applied-configuration: c}}\nstatus: {phase: Running}", nil},
		"a first label": {"Pod", "metadata: {name: x}", "metadata: {name: x, labels: {app.kubernetes.io/name: web}}",
			[]string{`+ metadata.labels["app.kubernetes.io/name"]: web`}},
		"named items": {"Pod", "env: [{name: A, value: a}, {name: B, value: b}]", "env: [{name: C}, {name: A, value: a}, {name: B, value: c}]",
			[]string{"~ env[name=B].value: b → c", `+ env[name=C]: {"name":"C"}`}},
		"their order": {"Pod", "init: [{name: a}, {name: b}]", "init: [{name: b}, {name: a}]", []string{`~ init order: ["a","b"] → ["b","a"]`}},
		"a repeated name": {"Pod", "env: [{name: A, value: a}, {name: A, value: b}]", "env: [{name: A, value: a}, {name: A, value: c}]",
			[]string{"~ env[1].value: b → c"}},
		"an insertion": {"Pod", "args: [-a, -b, -c]", "args: [-z, -a, -b]", []string{"+ args[0]: -z", "- args[2]: -c"}},
		"lines": {"ConfigMap", `data: {f: "1\n2\n3\n4\n5\n6\n7\n8\n"}`, `data: {f: "1\n2\n3\n4\nfive\n6\n7\n8\n"}`,
			[]string{"~ data.f:", "    … line 3", "    3", "    4", "-   5", "+   five", "    6", "    7"}},
		"a block's last newline": {"ConfigMap", `data: {f: "a\nb"}`, `data: {f: "a\nb\n"}`, []string{"~ data.f:", "    a", "    b", "+   (final newline)"}},
		"a last newline":         {"ConfigMap", `data: {f: "a"}`, `data: {f: "a\n"}`, []string{`~ data.f: a → "a\n"`}},
		"control characters":     {"ConfigMap", "data: {}", `data: {f: "\e[2J\nb"}`, []string{"+ data.f:", `+   \x1b[2J`, "+   b"}},
		"a misspelt Secret":      {"Secret", "data: {}", "strngData: {key: value}", []string{"+ data.key: ***"}},
		"a Secret's keys": {"Secret", "data: {same: YQ==, changed: YQ==, gone: YQ==}", "stringData: {same: a, changed: b, new: c}",
			[]string{"~ data.changed: (a secret value changes)", "- data.gone: ***", "+ data.new: ***"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for line := range strings.Lines(printed(t, diff.Objects(object(t, test.kind, test.before), object(t, test.kind, test.after), nil), diff.Plain)) {
				if body, indented := strings.CutPrefix(line, "    "); indented {
					got = append(got, strings.TrimSuffix(body, "\n"))
				}
			}
			if d := cmp.Diff(test.want, got); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestNoFormatShowsASecret(t *testing.T) {
	release := func(password string) []*manifest.Object {
		return slices.Concat(
			object(t, "Secret", "stringData: {password: "+password+"}"),
			object(t, "ConfigMap", `data: {dsn: "pw=`+password+`", file: "a\n`+password+`\n", `+password+`: key}`),
			object(t, "Pod", "env: [{name: "+password+"}]"))
	}
	before, after := release("old-Hunter2"), release("new-Hunter3")
	masker := mask.New(slices.Concat(before, after))
	entries := slices.Concat(diff.Objects(before, after, masker), diff.Objects(nil, after, masker))
	encoded, err := json.Marshal(entries)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{string(encoded), printed(t, entries, diff.Plain), printed(t, entries, diff.Markdown)} {
		if strings.Contains(text, "Hunter") || !strings.Contains(text, "data.dsn") || !strings.Contains(text, "data.password") {
			t.Errorf("want the changed keys and no value:\n%s", text)
		}
	}
}

func TestWhatASecretReplacesIsHiddenToo(t *testing.T) {
	masker := mask.New(nil, "new-Hunter3")
	for _, test := range [][3]string{
		{"pw=rotated-away host=a", "pw=new-Hunter3 host=a", "pw=*** host=a"},
		{"host=a pw=new-Hunter3", "host=b pw=new-Hunter3", "host=a pw=***"},
		{"a: 1\npw: rotated-away\nb: 2\n", "a: 2\npw: new-Hunter3\nb: 2\n", "a: 1\npw: ***\nb: 2\n"},
		{"a: 1\npw: rotated-away\nb: 2\n", "a: 1\npw: new-Hunter3\nmore: 1\nb: 2\n", "a: 1\n***\nb: 2\n"},
	} {
		fields := diff.Fields(manifest.New(map[string]any{"f": test[0]}), manifest.New(map[string]any{"f": test[1]}), masker)
		if len(fields) != 1 || fields[0].Before != test[2] {
			t.Errorf("got %q, want %q before", fields, test[2])
		}
	}
}

func TestStyles(t *testing.T) {
	entries := []diff.Entry{
		{Action: "change", Object: manifest.ID{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, Fields: []diff.Field{{Path: "data.f", Change: diff.Changed, Before: "a", After: "```"}}},
		{Action: "keep", Object: manifest.ID{Kind: "Namespace", Name: "shop"}, Note: "<kept>"},
	}
	for style, want := range map[diff.Style]string{
		diff.Plain: "~ change ConfigMap/a in shop\n    ~ data.f: a → \"```\"\n= keep Namespace/shop (<kept>)\n",
		diff.Color: "\x1b[1;33m~ change ConfigMap/a in shop\x1b[0m\n    \x1b[33m~ data.f: a → \"```\"\x1b[0m\n\x1b[1;36m= keep Namespace/shop (<kept>)\x1b[0m\n",
		diff.Markdown: "<details open><summary><b>change</b> <code>ConfigMap/a</code> in shop</summary>\n\n````diff\n! data.f: a → \"```\"\n````\n\n</details>\n\n" +
			"<p><b>keep</b> <code>Namespace/shop</code> (&lt;kept&gt;)</p>\n\n",
	} {
		if d := cmp.Diff(want, printed(t, entries, style)); d != "" {
			t.Error(d)
		}
	}
}

func TestSummary(t *testing.T) {
	for want, entries := range map[string][]diff.Entry{
		"No changes.": nil,
		"2 to create, 1 to prune, 1 hook to run.": {{Action: "hook"}, {Action: "prune"}, {Action: "create"}, {Action: "create"}},
	} {
		if got := diff.Summary(entries); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
