package text

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	sigsyaml "sigs.k8s.io/yaml"
)

type port int

func (p port) Validate() error {
	if p > 65535 {
		return errors.New("no such port")
	}
	return nil
}

type server struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Port    port   `json:"port"`
	Wait    *bool  `json:"wait"`
	Hidden  string `json:"-"`
}

type document struct {
	Servers []server       `json:"servers"`
	Values  map[string]any `json:"values"`
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "servers:\n  - name: é\n    version: 1.30\n    wait: false\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	want := document{Servers: []server{{Name: "é", Version: "1.30", Wait: new(false)}}}
	for name, content := range map[string]string{
		"clean":    clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":      "\ufeff" + clean,
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
		"markers":  "---\n# first\n---\n" + clean + "...\n---\n",
		"JSON":     `{"servers": [{"name": "é", "version": 1.30, "wait": false}]}`,
		"anchors":  "x-a: &a {name: other, version: 1.30}\nx-b: &b {version: 2, wait: no}\nservers: [{name: é, <<: [*a, *b]}]",
	} {
		var got document
		if err := UnmarshalStrict("f.yaml", []byte(content), &got); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestUntypedValuesAreHelms(t *testing.T) {
	content := []byte(`values: {a: yes, b: "yes", c: 1.30, d: 2024-01-02, e: null, f: [010, 0x1f, off, ~], g: ---, h: !!str on, i: {1: 1e3}}`)
	var got, want document
	if err := errors.Join(UnmarshalStrict("f.yaml", content, &got), sigsyaml.Unmarshal(content, &want)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsGiveLineAndFix(t *testing.T) {
	for content, want := range map[string]string{
		"a:\u00a0b\nc: d\n":                      "f.yaml:1: a no-break space follows the colon; YAML needs a plain one",
		"servers:\n  - name: a\n    vrsion: 1\n": `f.yaml:3: unknown key "vrsion"; did you mean "version"?`,
		"Servers: []":                            `f.yaml:1: unknown key "Servers"; did you mean "servers"?`,
		"servers: [{Hidden: a}]":                 `f.yaml:1: unknown key "Hidden"; use one of name, port, version, wait`,
		"servers:\n\t- name: a\n":                "f.yaml:2: this line is indented with a tab; YAML needs spaces",
		"servers:\n  - name: a\n\tport: 1\n":     "f.yaml:3: this line is indented with a tab; YAML needs spaces",
		"servers:\n  name: a\n":                  "f.yaml:2: servers must be a list, as in [a, b]",
		"servers:\n  - wait: maybe\n":            "f.yaml:2: wait must be true or false, without quotes",
		"servers:\n  - port: 70000\n":            "f.yaml:2: no such port",
		"servers:\n  -\n":                        "f.yaml:2: an entry of servers is empty; fill it in or remove it",
		"values: {}\nvalues: {}\n":               `f.yaml:2: mapping key "values" already defined at line 1`,
		"values: {}\n---\nservers: []\n":         "f.yaml:2: a second YAML document starts here; merge it into the first",
		"values: &a {b: *a}":                     "f.yaml: anchor 'a' value contains itself",
		"values: a: b":                           "f.yaml:1: mapping values are not allowed in this context",
		"- a":                                    "f.yaml:1: the file must be a map, as in {key: value}",
	} {
		if err := UnmarshalStrict("f.yaml", []byte(content), &document{}); err == nil || err.Error() != want {
			t.Errorf("%q:\n got %v\nwant %s", content, err, want)
		}
	}
}

func FuzzUnmarshalStrict(f *testing.F) {
	f.Add("x-a: &a {name: a}\nservers: [{<<: *a, port: 1}]\nvalues: {a: [1, {b: c}]}")
	f.Add("\xff\xfea\x00:\x00")
	f.Fuzz(func(t *testing.T, content string) {
		if err := UnmarshalStrict("f.yaml", []byte(content), &document{}); err != nil && !strings.HasPrefix(err.Error(), "f.yaml:") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
