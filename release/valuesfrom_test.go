package release

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/render"
)

func (f *fixture) storeSecret(name, key, text string) {
	f.Helper()
	secret := corev1ac.Secret(name, f.spec.Namespace).WithData(map[string][]byte{key: []byte(text)})
	_, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Apply(f.Context(), secret, metav1.ApplyOptions{FieldManager: "test"})
	f.must(err)
}

// hides expects none of the secrets in what a user could see of shown, or in any event so far.
func (f *fixture) hides(what string, shown any, secrets ...string) {
	f.Helper()
	encoded, err := json.Marshal(shown)
	f.must(err)
	for _, secret := range secrets {
		if strings.Contains(string(encoded), secret) || f.count(secret) > 0 {
			f.Errorf("%s shows %q: %s", what, secret, encoded)
		}
	}
}

func TestValuesFromRankAsInFlux(t *testing.T) {
	f := newFixture(t, configMap("settings", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ kindOf (first .Values.list) }} {{ first .Values.list }}"))
	_, err := f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).Create(f.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "shared"},
		Data:       map[string]string{"values.yaml": "{a: first, b: first, c: first}", "item": "1,x=2"},
		BinaryData: map[string][]byte{"more": []byte("{b: second, c: second}")},
	}, metav1.CreateOptions{})
	f.must(err)
	f.spec.ValuesFrom = []ValuesReference{
		{Kind: "ConfigMap", Name: "shared", ValuesKey: "item", TargetPath: "list[0]"},
		{Kind: "ConfigMap", Name: "shared"},
		{Kind: "ConfigMap", Name: "shared", ValuesKey: "more"},
		{Kind: "ConfigMap", Name: "shared", ValuesKey: "absent", Optional: true},
		{Kind: "Secret", Name: "later", Optional: true},
	}
	set := []string{"c=set", "list[0]=set"}
	f.apply(set...)
	equal(f, "the value", f.configMap("settings").Data["value"], "first second set string 1,x=2")
	f.quiet(set...)

	f.storeSecret("later", "values.yaml", "a: third")
	f.apply(set...)
	equal(f, "the value", f.configMap("settings").Data["value"], "third second set string 1,x=2")
}

func TestValuesFromASecretStayHidden(t *testing.T) {
	f := newFixture(t, configMap("settings", "{{ .Values.db.host }} {{ .Values.value }}"))
	f.spec.ValuesFrom = []ValuesReference{{Kind: "Secret", Name: "all"}, {Kind: "Secret", Name: "one", ValuesKey: "word", TargetPath: "value"}}
	_, err := f.try()
	f.wantError(err, "Secret/all is not found in namespace "+f.spec.Namespace, "optional")
	f.storeSecret("all", "values.yaml", "db: {host: Old-Host}")
	f.storeSecret("one", "other", "x")
	_, err = f.try()
	f.wantError(err, "Secret/one has no key word (it has: other)")

	f.storeSecret("one", "word", "Old-Word")
	f.hides("the first diff", f.diff(), "Old-")
	f.apply()
	equal(f, "the value", f.configMap("settings").Data["value"], "Old-Host Old-Word")

	f.storeSecret("all", "values.yaml", "db: {host: New-Host}")
	f.storeSecret("one", "word", "New-Word")
	preview := f.diff()
	equal(f, "changes", len(preview.Changes), 1)
	f.hides("the diff", preview, "Old-", "New-")

	f.storeSecret("all", "values.yaml", "db: [Bad-Host")
	_, err = f.try()
	f.wantError(err, "Secret/all values.yaml:1")
	f.hides("the error", fmt.Sprint(err), "Bad-")
}

func TestValuesFromWithNoCluster(t *testing.T) {
	f := newFixture(t, settings)
	f.spec.ValuesFrom = []ValuesReference{{Kind: "Secret", Name: "one", TargetPath: "value"}, {Kind: "ConfigMap", Name: "all"}}
	_, err := f.prepare().Render(t.Context(), render.Environment{})
	f.wantError(err, "Secret/one is in a cluster")

	f.spec.Redact = true
	out, err := f.prepare().Render(t.Context(), render.Environment{})
	f.must(err)
	equal(f, "a placeholder stands in", sops.IsPlaceholder(out.UserValues["value"]), true)
	equal(f, "warnings", fmt.Sprint(out.Warnings), "[valuesFrom: ConfigMap/all is in a cluster, and this command reads none, so its values are left out]")
}

func TestBadValuesReferences(t *testing.T) {
	for want, reference := range map[string]ValuesReference{
		`did you mean "Secret"`: {Kind: "secret", Name: "a"},
		"not the name":          {Kind: "Secret", Name: "other/a"},
		`"" is not the name`:    {Kind: "Secret"},
		"cannot be a key":       {Kind: "Secret", Name: "a", ValuesKey: "a b"},
		`"a=1,b" is not a path`: {Kind: "Secret", Name: "a", TargetPath: "a=1,b"},
		`".a" is not a path`:    {Kind: "Secret", Name: "a", TargetPath: ".a"},
	} {
		if err := reference.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", reference, err, want)
		}
	}
	if err := (ValuesReference{Kind: "Secret", Name: "a", TargetPath: `a[0].example\.com/b-c`}).Validate(); err != nil {
		t.Error(err)
	}
}
