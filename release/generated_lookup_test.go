package release

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

func TestRegenerateOfAPreInstallSecret(t *testing.T) {
	f := newFixture(t, "{{ $p := randAlphaNum 20 }}\n"+
		"{apiVersion: v1, kind: Secret, metadata: {name: login, annotations: {helm.sh/hook: pre-install}}, stringData: {password: {{ quote $p }}}}",
		secretWith("app", "password: {{ quote $p }}"))
	f.apply()
	old := f.password()
	f.spec.Regenerate = manifest.Targets{"Secret/login"}
	_, err := f.try()
	f.wantError(err, "Secret/login is a hook that no upgrade runs")

	f.spec.Patches = []render.Patch{{Target: "Secret/login", Patch: map[string]any{
		"metadata": map[string]any{"annotations": map[string]any{"helm.sh/hook": "pre-install,pre-upgrade"}},
	}}}
	f.apply()
	if p := f.passwords(); p["login/password"] != p["app/password"] || p["login/password"] == old {
		t.Errorf("the advice has given %v", p)
	}
}

func TestRollbackGivesAGenerateNameHookTodaysPassword(t *testing.T) {
	f := newFixture(t, "{{ $p := randAlphaNum 20 }}\n"+login("{{ quote $p }}"), settings,
		"{apiVersion: v1, kind: ConfigMap, metadata: {generateName: job-, annotations: {helm.sh/hook: post-rollback}}, data: {password: {{ quote $p }}}}")
	f.apply("value=a")
	f.regenerate("Secret/login", "value=b")
	f.mustRollBack(1)
	list, err := f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).List(f.Context(), metav1.ListOptions{})
	f.must(err)
	equal(f, "ConfigMaps", len(list.Items), 2)
	for _, item := range list.Items {
		if strings.HasPrefix(item.Name, "job-") {
			equal(f, "the hook's password", item.Data["password"], f.password())
		}
	}
}

func TestASecondApplyUnderLookupWritesNothing(t *testing.T) {
	f := newFixture(t, login(lookedUp))
	f.apply()
	f.quiet()
}

func TestAHelperCalledTwiceUnderLookup(t *testing.T) {
	f := newFixture(t, `{{ define "p" }}`+lookedUp+`{{ end }}`+"\n"+login(`{{ include "p" . }}`), secretWith("app", `password: {{ include "p" . }}`))
	f.apply()
	f.quiet()
}

func TestRollbackOfAHelperCalledTwiceUnderLookup(t *testing.T) {
	f := newFixture(t, `{{ define "p" }}`+lookedUp+`{{ end }}`+"\n"+login(`{{ include "p" . }}`), secretWith("app", `password: {{ include "p" . }}`), settings)
	f.apply("value=a")
	f.apply("value=b")
	f.regenerate("Secret/login", "value=c")
	want := f.password()
	equal(f, "the copy after --regenerate", f.passwords()["app/password"], want)
	f.mustRollBack(2)
	equal(f, "password", f.password(), want)
	equal(f, "the copy after the rollback", f.passwords()["app/password"], want)
}

// The copy is made by a template that only reads the Secret, as a parent chart reads its subchart's.
func TestRollbackKeepsACopyMadeByLookup(t *testing.T) {
	f := newFixture(t, login(lookedUp), settings,
		secretWith("app", `password: {{ lookup "v1" "Secret" .Release.Namespace "login" | dig "data" "password" "bm9uZQ==" | b64dec | quote }}`))
	f.apply("value=a")
	f.apply("value=b")
	f.regenerate("Secret/login", "value=c")
	want := f.password()
	equal(f, "the copy after --regenerate", f.passwords()["app/password"], want)
	f.mustRollBack(2)
	equal(f, "the copy after the rollback", f.passwords()["app/password"], want)
}

func TestRollbackToAGivenPasswordThatLookupKept(t *testing.T) {
	f := newFixture(t, login(`{{ if .Values.p }}{{ .Values.p }}{{ else }}`+lookedUp+`{{ end }}`), settings)
	f.apply("value=a")
	f.apply("value=b,p=rotated-by-flag")
	f.apply("value=c")
	f.mustRollBack(1)
	equal(f, "password", f.password(), "rotated-by-flag")
}

func TestARenameSharesNothingWithAKeptSecret(t *testing.T) {
	f := newFixture(t, "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Values.name }}, annotations: {helm.sh/resource-policy: keep}}, stringData: {password: "+randomPassword+"}}")
	f.apply("name=old")
	before := f.passwords()
	f.apply("name=new")
	f.regenerate("Secret/new", "name=new")
	f.apply("name=old")
	equal(f, "the password of the Secret that never went away", f.passwords()["old/password"], before["old/password"])
}

func TestASecondApplyOfTwoValuesOnALineWritesNothing(t *testing.T) {
	f := newFixture(t, `{{ $p := randAlphaNum 20 }}{{ with lookup "v1" "Secret" .Release.Namespace "login" }}{{ $p = b64dec .data.password }}{{ end }}`+"\n"+
		secretWith("login", "password: {{ quote $p }}", `url: "{{ $p }}:{{ uuidv4 }}"`))
	f.apply()
	f.quiet()
}

func TestRollbackToTheInstallKeepsACopy(t *testing.T) {
	f := newFixture(t, `{{ define "p" }}`+lookedUp+`{{ end }}`+"\n"+login(`{{ include "p" . }}`), secretWith("app", `password: {{ include "p" . }}`), settings)
	f.apply("value=a")
	f.apply("value=b")
	f.mustRollBack(1)
	equal(f, "the copy after a rollback with no rotation", f.passwords()["app/password"], f.password())
}
