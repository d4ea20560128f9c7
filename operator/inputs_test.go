package operator_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
)

func TestFollowsItsFilesAndKeepsTheLastGoodOnes(t *testing.T) {
	const file = `releases:
  - {name: absent, chart: ../no-such-chart}
  - {name: a, chart: ../notes, values: [values.yaml]}`
	s := sharedSite(t, nil)
	s.mount("etc", map[string]string{"topoform.yaml": file, "values.yaml": "text: one"})
	p := s.start("op", "-c", "etc/topoform.yaml")
	s.noteSays("a-0", "one")
	s.announces("ReleaseFailed", "no-such-chart")

	s.mount("etc", map[string]string{"topoform.yaml": file, "values.yaml": "text: two"})
	s.noteSays("a-0", "two")

	for _, broken := range []struct{ file, values, reason, message string }{
		{"releases: [{name: a, chrat: x}]", "text: half of a change", "ReleaseFileBroken", `unknown key "chrat"`},
		{file, "text: [", "ReleaseFailed", "values.yaml"},
		{file, "text: ''", "ReleaseFailed", "text is required"},
		{file, "text: refused\ndeployment: Not_A_Name", "ReleaseFailed", "Not_A_Name"},
	} {
		s.mount("etc", map[string]string{"topoform.yaml": broken.file, "values.yaml": broken.values})
		s.announces(broken.reason, broken.message)
		s.scribble("a-0")
		s.noteSays("a-0", "two")
	}
	s.announces("ReleaseFailed", "keeping the last good")

	s.mount("etc", map[string]string{"topoform.yaml": strings.ReplaceAll(file, "no-such-chart", "notes"), "values.yaml": "count: 2"})
	s.noteSays("a-1", "first")
	s.write("notes/values.yaml", "count: 1\ntext: from the chart")
	s.noteSays("a-1", "from the chart")
	s.reports("Available Upgradeable")
	p.terminate()
}

func TestReportsALocalChartThatIsGone(t *testing.T) {
	// The second path could also be repo/name.
	s := sharedSite(t, map[string]string{"topoform.yaml": "releases: [{name: a, chart: ./notes}, {name: b, chart: charts/notes}]"})
	s.check(os.CopyFS(s.path("charts/notes"), os.DirFS("testdata/notes")))
	p := s.start("op")
	s.reports("Available Upgradeable")

	for release, chart := range map[string]string{"a": "notes", "b": "charts/notes"} {
		s.check(os.Rename(s.path(chart), s.path("aside")))
		s.announces("ReleaseFailed", "keeping the last good inputs of release "+s.namespace+"/"+release)
		s.scribble(release + "-0")
		s.noteSays(release+"-0", "first")
		s.check(os.Rename(s.path("aside"), s.path(chart)))
		p.serves("/metrics", s.metric("release_healthy", release, 1))
	}
}

func TestRendersAgainForANewCRD(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	s.start("op")
	s.awaits("widgets", "false", func() (any, error) { return s.note("a-0", "widgets") })

	s.define(s.namespace+".example.com", "Widget")
	s.awaits("widgets", "true", func() (any, error) { return s.note("a-0", "widgets") })
}

func TestKeepsItsChartThroughARepositoryOutage(t *testing.T) {
	s := sharedSite(t, map[string]string{
		"values.yaml":     "text: one",
		"repo/index.yaml": "apiVersion: v1\nentries:\n  notes:\n    - {apiVersion: v2, name: notes, version: 1.0.0, urls: [notes-1.0.0.tgz]}\n",
	})
	must(chartutil.Save(must(loader.Load(s.path("notes"))), s.path("repo")))
	repository := httptest.NewServer(http.FileServer(http.Dir(s.path("repo"))))
	defer repository.Close()
	s.write("topoform.yaml", fmt.Sprintf("releases: [{name: a, chart: notes, repo: %q, version: ^1, values: [values.yaml]}]", repository.URL+"/"))
	s.start("op")
	s.noteSays("a-0", "one")

	repository.Close()
	s.scribble("a-0")
	s.noteSays("a-0", "one")
	s.write("values.yaml", "text: two")
	s.noteSays("a-0", "two")
}

func (s *site) define(group, kind string) { s.defineIn("Namespaced", group, kind) }

func (s *site) defineIn(scope, group, kind string) {
	s.t.Helper()
	plural := strings.ToLower(kind) + "s"
	definitions := s.Client.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	_, err := definitions.Patch(s.t.Context(), plural+"."+group, types.ApplyYAMLPatchType, fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: %[4]s
  names: {plural: %[1]s, kind: %[3]s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, plural, group, kind, scope), metav1.PatchOptions{FieldManager: "test"})
	s.check(err)
	s.t.Cleanup(func() { s.check(definitions.Delete(context.Background(), plural+"."+group, metav1.DeleteOptions{})) })
}

func TestFollowsValuesOnTheCluster(t *testing.T) {
	s := sharedSite(t, nil)
	const file = "releases: [{name: a, chart: %s, atomic: true, timeout: 4s, valuesFrom: [{kind: ConfigMap, name: settings}], values: [%s]}]"
	s.write("topoform.yaml", fmt.Sprintf(file, s.path("notes"), "{deployment: for-its-permissions}"))
	start := s.install()
	s.mount("etc", map[string]string{"topoform.yaml": fmt.Sprintf(file, s.path("notes"), "")})
	start()
	s.announces("ReleaseFailed", "settings")
	set := func(values string) {
		settings := corev1ac.ConfigMap("settings", s.namespace).WithData(map[string]string{"values.yaml": values})
		must(s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Apply(t.Context(), settings, metav1.ApplyOptions{FieldManager: "test"}))
	}
	set("text: one")
	s.noteSays("a-0", "one")
	s.reports("Available Upgradeable")

	set("{text: two, deployment: never}")
	s.announces("ReleaseFailed", "rolled back")
	s.scribble("a-0")
	s.noteSays("a-0", "one")
	set("text: three")
	s.noteSays("a-0", "three")
}

func TestValuesOnTheClusterCountInPermissionsAndAdmission(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": "releases: [{name: a, chart: ./notes, valuesFrom: [{kind: ConfigMap, name: settings}]}]"})
	s.write("notes/templates/picky.yaml", `{{ $_ := required "name a Deployment" .Values.deployment }}`)
	s.installWith("-c", "topoform.yaml")
	settings := corev1ac.ConfigMap("settings", s.namespace).WithData(map[string]string{"values.yaml": "{text: one, deployment: web}"})
	must(s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Apply(t.Context(), settings, metav1.ApplyOptions{FieldManager: "test"}))
	s.installWith("-c", "topoform.yaml")
	s.pod()()
	s.rollOut(s.namespace, "web")
	s.noteSays("a-0", "one")
}
