package sops

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/testing/testsops"
)

const sample = `# A comment at the top.
base: &base
  password: hunter2-hunter2 # and one after a value
  word: "yes"
  octal: "0777"
  date: 2001-01-01
  nothing: null
  empty: ""
  ratio: 0.25
  port: 5432
  on: true
  off: false
  key: |
    -----BEGIN KEY-----
     indented: é	"quoted"
    -----END KEY-----
  list:
    # and one in a list
    - first
    - [second, {third: 3}]
merged:
  <<: *base
  own: {}
open_unencrypted: {text: open, ratio: 1.50, big: 1e+22, flag: true, date: 2001-01-01, nothing: null, list: [1, b]}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decoded(t *testing.T, text string) []map[string]any {
	t.Helper()
	var documents []map[string]any
	for part := range strings.SplitSeq(text, "\n---\n") {
		var document map[string]any
		must(t, yaml.Unmarshal([]byte(part+"\n"), &document))
		documents = append(documents, document)
	}
	return documents
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q and no secret", err, part)
		}
	}
}

func TestDecryptsAsSopsDoes(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	asJSON, err := yaml.YAMLToJSON([]byte(sample))
	must(t, err)
	for _, c := range []struct {
		name, text string
		flags      []string
	}{
		{"all.yaml", sample, nil},
		{"all.json", string(asJSON), nil},
		{"data.json", `{"data": "hunter2-hunter2"}`, nil},
		{"documents.yaml", sample + "---\nmore: values\n", nil},
		{"regex.yaml", sample, []string{"--encrypted-regex", "^(password|list)$"}},
		{"suffix.yaml", sample, []string{"--unencrypted-suffix", "crypted"}},
		{"mac.yaml", sample, []string{"--encrypted-regex", "^password$", "--mac-only-encrypted"}},
		{"mac.json", string(asJSON), []string{"--mac-only-encrypted"}},
		{"comment.yaml", "# seal\npassword: hunter2-hunter2\n# open\nuser: me\n", []string{"--encrypted-comment-regex", "seal"}},
	} {
		encrypted := key.Encrypt(t, c.name, c.text, c.flags...)
		want := decoded(t, key.Decrypt(t, c.name, encrypted))
		for form, saved := range map[string]string{"LF": encrypted, "CRLF": strings.ReplaceAll(encrypted, "\n", "\r\n"), "BOM": "\ufeff" + encrypted} {
			plain, err := Decrypt(c.name, []byte(saved))
			must(t, err)
			if diff := cmp.Diff(want, decoded(t, string(plain.Text))); diff != "" || !IsEncrypted([]byte(saved)) {
				t.Errorf("%s with %s:\n%s", c.name, form, diff)
			}
			if !slices.Contains(plain.Secrets, "hunter2-hunter2") || slices.Contains(plain.Secrets, "open") || strings.Contains(string(plain.Text), "ENC[") {
				t.Errorf("%s with %s has the secrets %q in:\n%s", c.name, form, plain.Secrets, plain.Text)
			}
		}
	}
}

func TestOtherFilesComeBackByteForByte(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	t.Setenv("PATH", filepath.Dir(testsops.Program(t)))
	for name, text := range map[string]string{
		"tls.key": "line\r\n\x00\xff\n", "app.env": "A=hunter2\n", "app.ini": "[db]\nA = hunter2\n",
		"account.json": "{\n\t\"z\": 1,\n\t\"a\": [\n\t\t\"x\\ny\",\n\t\tnull\n\t]\n}\n",
	} {
		encrypted := []byte(key.Encrypt(t, name, text))
		plain, err := Decrypt(name, encrypted)
		if err != nil || string(plain.Text) != text || !IsEncrypted(encrypted) || len(plain.Secrets) == 0 {
			t.Errorf("%s gives %q, the secrets %q and %v", name, plain.Text, plain.Secrets, err)
		}
	}
}

func TestChangesWithoutTheKeyAreRefused(t *testing.T) {
	key := testsops.NewKey(t)
	key.Use(t)
	encrypted := key.Encrypt(t, "v.yaml", "a: hunter2\nb: other\nlist: [x, y]\nhost_unencrypted: here\n")
	for _, c := range []struct{ name, pattern, replacement, want string }{
		{"an open value changed", "here", "there", "integrity"},
		{"a value added", "^", "c: new\n", "integrity"},
		{"a value removed", "b: .*\n", "", "integrity"},
		{"a key renamed", "b: ", "c: ", "line 2: the integrity"},
		{"items swapped", "(    - ENC.*\n)(    - ENC.*\n)", "$2$1", "integrity"},
		{"an item made a comment", `(- ENC.*)type:str`, "${1}type:comment", "integrity"},
		{"the MAC removed", "    mac: .*\n", "", "integrity"},
		{"the MAC narrowed", "    version:", "    mac_only_encrypted: true\n    version:", "integrity"},
		{"a type changed", `^(a: .*)type:str`, "${1}type:int", "not of its type"},
		{"a value cut short", `^(a: .*),tag.*`, "$1", "a is damaged"},
		{"a document added", "$", "---\nc: new\n", "has no sops key"},
		{"a merge conflict", "b: ", "<<<<<<< HEAD\nb: ", "line"},
	} {
		changed := []byte(regexp.MustCompile(c.pattern).ReplaceAllString(encrypted, c.replacement))
		t.Run(c.name, func(t *testing.T) {
			_, err := Decrypt("v.yaml", changed)
			wantError(t, err, "v.yaml", c.want)
			if !IsEncrypted(changed) {
				t.Error("it no longer counts as encrypted")
			}
		})
	}
}

func TestKeysAreFoundWhereSopsLooks(t *testing.T) {
	key, other := testsops.NewKey(t), testsops.NewKey(t)
	encrypted := []byte(key.Encrypt(t, "v.yaml", "a: hunter2\n"))
	decrypt := func() error {
		_, err := Decrypt("v.yaml", encrypted)
		return err
	}
	t.Setenv("PATH", "")
	testsops.Key{}.Use(t)
	wantError(t, decrypt(), "there is no age key", key.Recipient, "SOPS_AGE_KEY_FILE")
	other.Use(t)
	wantError(t, decrypt(), "wrong key", key.Recipient)
	t.Setenv("SOPS_AGE_KEY", "hunter2")
	wantError(t, decrypt(), "SOPS_AGE_KEY holds no age key")

	other.Use(t)
	path := filepath.Join(t.TempDir(), "sops", "age", "keys.txt")
	t.Setenv("SOPS_AGE_KEY_FILE", path)
	wantError(t, decrypt(), "no such file")
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte("# created: today\r\n"+other.Identity+"\r\nAGE-PLUGIN-X-1\r\n"+key.Identity+"\r\n"), 0o600))
	must(t, decrypt())
	t.Setenv("SOPS_AGE_KEY_FILE", "")
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(path, "..", "..", ".."))
	must(t, decrypt())
}

func TestPostQuantumKeysWorkInTheBinary(t *testing.T) {
	identity, err := age.GenerateHybridIdentity()
	must(t, err)
	key := testsops.Key{Identity: identity.String(), Recipient: identity.Recipient().String()}
	encrypted := key.Encrypt(t, "v.yaml", "a: hunter2\n")
	key.Use(t)
	t.Setenv("PATH", "")
	plain, err := Decrypt("v.yaml", []byte(encrypted))
	if err != nil || !slices.Equal(plain.Secrets, []string{"hunter2"}) {
		t.Errorf("got %q and %v", plain.Secrets, err)
	}
}

func TestOtherKeysTakeTheUsersSops(t *testing.T) {
	first, second := testsops.NewKey(t), testsops.NewKey(t)
	config := filepath.Join(t.TempDir(), "sops.yaml")
	groups := fmt.Sprintf("creation_rules:\n- key_groups:\n  - age: [%s]\n  - age: [%s]\n", first.Recipient, second.Recipient)
	must(t, os.WriteFile(config, []byte(groups), 0o600))
	both := testsops.Key{Identity: first.Identity + "\n" + second.Identity}
	encrypted := both.Encrypt(t, "v.yaml", sample, "--config", config)
	bin := filepath.Dir(testsops.Program(t))

	both.Use(t)
	t.Setenv("PATH", "")
	_, err := Decrypt("v.yaml", []byte(encrypted))
	wantError(t, err, "key groups", "sops program, which is not in PATH")

	t.Setenv("PATH", bin)
	first.Use(t)
	_, err = Decrypt("v.yaml", []byte(encrypted))
	wantError(t, err, "sops: exit status", second.Recipient)

	both.Use(t)
	_, err = Decrypt("v.yaml", []byte(strings.Replace(encrypted, "text: open", "text: shut", 1)))
	wantError(t, err, "integrity")
	plain, err := Decrypt("v.yaml", []byte(encrypted))
	must(t, err)
	if diff := cmp.Diff(decoded(t, both.Decrypt(t, "v.yaml", encrypted)), decoded(t, string(plain.Text))); diff != "" {
		t.Error(diff)
	}
	if !slices.Contains(plain.Secrets, "hunter2-hunter2") || slices.Contains(plain.Secrets, "open") {
		t.Errorf("the secrets are %q", plain.Secrets)
	}
}

func TestRedactKeepsTypesAndNeedsNoKey(t *testing.T) {
	testsops.Key{}.Use(t)
	text := "users: [ann, bob]\nport: 5432\nup: true\ndown: false\nkey: " + strings.Repeat("k", 32) + "\nhost_unencrypted: here\n"
	plain, err := Redact("v.yaml", []byte(testsops.NewKey(t).Encrypt(t, "v.yaml", text)))
	must(t, err)
	if len(plain.Secrets) != 3 || plain.Secrets[0] == plain.Secrets[1] || len(plain.Secrets[2]) != 32 {
		t.Fatalf("the placeholders are %q", plain.Secrets)
	}
	want := map[string]any{
		"users": []any{plain.Secrets[0], plain.Secrets[1]}, "port": 1.0, "up": true, "down": false, "key": plain.Secrets[2], "host_unencrypted": "here",
	}
	if diff := cmp.Diff(want, decoded(t, string(plain.Text))[0]); diff != "" {
		t.Error(diff)
	}
	again, err := Redact("v.yaml", []byte(testsops.NewKey(t).Encrypt(t, "v.yaml", strings.Replace(text, "ann", "annabel", 1))))
	if err != nil || string(again.Text) != string(plain.Text) {
		t.Errorf("another key and another value give %s and %v", again.Text, err)
	}
}

func TestRedactKeepsTheNamesOfADotenvFile(t *testing.T) {
	encrypted := testsops.NewKey(t).Encrypt(t, "a.env", "# a=comment\nPASSWORD=hunter2\nHOST_unencrypted=db\n")
	plain, err := Redact("a.env", []byte(encrypted))
	must(t, err)
	if want := "PASSWORD=" + Placeholder("PASSWORD") + "\nHOST_unencrypted=db\n"; string(plain.Text) != want {
		t.Errorf("got %q, want %q", plain.Text, want)
	}
}

func TestPlainFilesAreNotTakenForEncrypted(t *testing.T) {
	nested := "secret:\n  a: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\n  sops: {mac: 'ENC[AES256_GCM,data:AA==]'}\n"
	for _, text := range []string{"", "sops: {enabled: true}", "sops: {enabled: true}\n" + nested, "\xff\xfe\x00"} {
		if IsEncrypted([]byte(text)) {
			t.Errorf("%q counts as encrypted", text)
		}
	}
}
