package mask_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/internal/testing/testproperty"
	"github.com/topoform/topoform/manifest"
)

func parse(t *testing.T, text string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func secretOf(key, value string) []*manifest.Object {
	return []*manifest.Object{manifest.New(map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "s"}, "data": map[string]any{key: b64(value)},
	})}
}

func TestEveryEncodingIsHidden(t *testing.T) {
	quote := func(value any) string { data, _ := json.Marshal(value); return string(data) }
	forms := map[string]struct {
		encode func(string) string
		want   string
	}{
		"plain":          {func(s string) string { return "-p" + s + "x" }, "-p***x"},
		"Go":             {func(s string) string { return fmt.Sprintf("%q", s) }, `"***"`},
		"JSON":           {func(s string) string { return quote(s) }, `"***"`},
		"JSON in Go":     {func(s string) string { return fmt.Sprintf("%q", quote(s)) }, `"\"***\""`},
		"query":          {func(s string) string { return "?p=" + url.QueryEscape(s) + "&" }, "?p=***&"},
		"path":           {url.PathEscape, "***"},
		"bytes":          {func(s string) string { return fmt.Sprintf("%v", []byte(s)) }, "[***]"},
		"Go bytes":       {func(s string) string { return fmt.Sprintf("%#v", []byte(s)) }, "[]byte{***}"},
		"hex":            {func(s string) string { return fmt.Sprintf("%x", s) }, "***"},
		"base64":         {b64, "***"},
		"base64 after 1": {func(s string) string { return "Basic " + b64(":"+s+"!") }, "Basic ***"},
		"base64 after 2": {func(s string) string { return "Basic " + b64("u:"+s) }, "Basic ***"},
		"base64 twice":   {func(s string) string { return b64(b64(s)) }, "***"},
		"SHA-1":          {func(s string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(s))) }, "***"},
		"cut SHA-256":    {func(s string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(s))) }, "***"},
	}
	testproperty.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`Q[ -)+-~é\n\t]{6,120}Z`).Draw(t, "value")
		masker := mask.New(secretOf("password", value))
		for name, form := range forms {
			if got := masker.Text(form.encode(value)); got != form.want {
				t.Fatalf("%s: got %q, want %q", name, got, form.want)
			}
		}
	})
}

const secrets = `
apiVersion: v1
kind: Secret
metadata:
  name: shop-postgresql
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"token":"an-older-token"}}'
stringData:
  admin-password: admin
  pin: 90817263
  short-key: x7
  user: postgres
  role: reader
  tls: "true"
  shards: "3"
  url: amqp://app:Rabb1t@broker/vhost
  config.yaml: |
    global:
      smtp_auth_password: "m41l pass"
      webhook: https://hooks.example/T0/B1/abcdef
    done
data:
  forgot-to-encode: not base64!
`

func TestText(t *testing.T) {
	masker := mask.New(parse(t, secrets), "dr4wnAtRand0m")
	digest := strings.Repeat("0a", 32)
	for text, want := range map[string]string{
		`Invalid value: "admin"`:                        `Invalid value: "***"`,
		`the password is admin.`:                        `the password is ***.`,
		`user=a\nadmin`:                                 `user=a\n***`,
		"got &value.valueUnstructured{Value:90817263}":  "got &value.valueUnstructured{Value:***}",
		"got 9.0817263e+07":                             "got ***",
		`"x7" or eDc=`:                                  `"***" or ***`,
		"reader":                                        "***",
		"was an-older-token":                            "was ***",
		"illegal data: not base64!":                     "illegal data: ***",
		"--broker-password Rabb1t":                      "--broker-password ***",
		"SMTP=m41l pass":                                "SMTP=***",
		"  webhook: https://hooks.example/T0/B1/abcdef": "  ***",
		"key dr4wnAtRand0m":                             "key ***",
		"sum " + digest:                                 "sum ***",
		"http://me:p@ss@proxy:3128":                     "http://me:***@proxy:3128",

		// These would make errors and diffs useless if they were hidden.
		"cluster-admin, administrator, admin-password": "",
		"3 replicas, enabled: true, readers":           "",
		"Service/shop-postgresql runs postgres":        "",
		"global:\ndone":                                "",
		"app@sha256:" + digest:                         "",
		"postgres://u:$(PASSWORD)@db":                  "",
	} {
		if want == "" {
			want = text
		}
		if got := masker.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestObject(t *testing.T) {
	const deployment = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: admin
  annotations: {checksum/secret: %[1]s, config-hash: %[2]s, commit: 0123456789abcdef0123456789abcdef01234567}
spec:
  replicas: 3
  admin: %[3]s
  env: [{name: SECRET_CHECKSUM, value: %[2]s}, {name: PASSWORD, value: %[4]s}]
`
	objects := parse(t, secrets+fmt.Sprintf(deployment, "q83vEjRWeJA=", "1a2b3c4d", "90817263", "admin"))
	original := objects[1].Clone()
	masker := mask.New(objects)

	want := parse(t, fmt.Sprintf(deployment, `"***"`, `"***"`, `"***"`, `"***"`))[0]
	if d := cmp.Diff(want.Object, masker.Object(objects[1]).Object); d != "" {
		t.Error(d)
	}
	if d := cmp.Diff(original.Object, objects[1].Object); d != "" {
		t.Errorf("the original changed: %s", d)
	}

	secret := (*mask.Masker)(nil).Object(objects[0])
	for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
		for key, value := range secret.Field(path...).(map[string]any) {
			if value != mask.Hidden {
				t.Errorf("%v %s = %v", path, key, value)
			}
		}
	}
}

func TestALongFileIsHiddenWhole(t *testing.T) {
	file := fileOf(10_000)
	masker := mask.New(secretOf("file", file))
	for _, text := range []string{file, b64("x" + file), fmt.Sprintf("%q", file), fmt.Sprintf("%v", []byte(file)), strings.ReplaceAll(file, "\n", "\n  ")} {
		if left := strings.Trim(masker.Text(text), "*\n \\n\"[]"); left != "" {
			t.Errorf("%.40s leaves %.40s", text, left)
		}
	}
}

func fileOf(size int) string {
	var file strings.Builder
	for i := 0; file.Len() < size; i++ {
		fmt.Fprintf(&file, "setting-%d: %.8x\n", i, sha256.Sum256(fmt.Append(nil, i)))
	}
	return file.String()
}

func TestChecksumsStayWhereThereIsNoSecret(t *testing.T) {
	sum := strings.Repeat("0a", 32)
	if got := mask.New(nil).Value("checksum/config", sum); got != sum {
		t.Errorf("got %v", got)
	}
}

func TestErrorKeepsItsCause(t *testing.T) {
	masker := mask.New(secretOf("password", "hunter2!"))
	err := masker.Error(fmt.Errorf("%q: %w", "hunter2!", fs.ErrInvalid))
	if got := fmt.Sprintf("%+v", err); got != `"***": invalid argument` || !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("got %s", got)
	}
	if err := masker.Error(nil); err != nil {
		t.Errorf("got %v for no error", err)
	}
}

func BenchmarkFirstUse(b *testing.B) {
	for name, value := range map[string]string{"a password": "dr4wnAtRand0m", "a megabyte": fileOf(1 << 20)} {
		b.Run(name, func(b *testing.B) {
			for secret := secretOf("key", value); b.Loop(); {
				mask.New(secret).Text(b64(value))
			}
		})
	}
}

func TestShortExtraValuesAreHiddenWhereTheyFillAField(t *testing.T) {
	fields := map[string]any{"a": "q7z", "b": int64(42), "c": "42 q7z", "d": "true", "e": 0.5, "f": int64(43)}
	got := fmt.Sprint(mask.New(nil, "q7z", "42", "true", "0.5").Value("", fields))
	if want := "map[a:*** b:*** c:42 q7z d:true e:*** f:43]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestValuesHideCredentialsByWhereTheyStand(t *testing.T) {
	values := map[string]any{
		"auth": map[string]any{"user": "web", "enabled": true, "empty": ""}, "name": "web", "hook": "https://example.com/T0", "note": "a Known-Word",
		"env":   []any{map[string]any{"name": "API_TOKEN", "value": 7.0}},
		"extra": map[string]any{"kind": "Secret", "stringData": map[string]any{"a": "b"}},
	}
	want := "map[auth:map[empty: enabled:true user:***] env:[map[name:API_TOKEN value:***]] extra:map[kind:Secret stringData:map[a:***]] hook:*** name:web note:a ***]"
	if got := fmt.Sprint(mask.New(nil, "Known-Word").Values(values)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
