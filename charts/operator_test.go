package charts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func TestTheOperatorsFilesMayBeBinary(t *testing.T) {
	const archive = "\x1f\x8b\x08\x00\xff\xfe"
	path := filepath.Join(t.TempDir(), "web.tgz")
	if err := os.WriteFile(path, []byte(archive), 0o600); err != nil {
		t.Fatal(err)
	}
	spec := release.Spec{Name: "op", Chart: "builtin:operator", SetFile: []string{"files.web=" + path}}
	files := find[corev1.ConfigMap](t, "ConfigMap", spec, values{"config": "releases: [{name: web, chart: ./web}]", "files": values{"a.yaml": "ünï"}})
	if string(files.BinaryData["web"]) != archive || files.Data["a.yaml"] != "ünï" || !strings.Contains(files.Data["topoform.yaml"], "./web") {
		t.Errorf("data %q, binaryData %q", files.Data, files.BinaryData)
	}
}

func TestTheOperatorRefusesAFileThatDoesNotLoad(t *testing.T) {
	for want, given := range map[string]values{
		`topoform.yaml:1: unknown key "chrat"`: {"config": "releases: [{name: web, chrat: ./web}]"},
		"there are no releases":                {"config": values{"releases": []any{}, "helm": 4}},
		"could not load its config":            {"config": "releases: ["},
		`more/a.yaml:1: unknown key "naem"`:    {"config": "include: [more/*.yaml]", "files": values{"more/a.yaml": "releases: [{naem: a}]"}},
		"only one of":                          {"config": "releases: [{name: a, chart: ./a}]", "bundle": values{"location": "oci://example.com/a:1"}},
	} {
		if _, err := render(t, release.Spec{Name: "op", Chart: "builtin:operator"}, given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", given, err, want)
		}
	}
}

func monitored(t *testing.T) map[string]*manifest.Object {
	t.Helper()
	spec := release.Spec{Name: "op", Namespace: "ops", Chart: "builtin:operator"}
	spec.APIVersions = []string{"monitoring.coreos.com/v1/ServiceMonitor", "monitoring.coreos.com/v1/PrometheusRule"}
	objects, err := render(t, spec, values{"monitoring": values{"labels": values{"release": "prometheus"}}})
	if err != nil {
		t.Fatal(err)
	}
	byKind := map[string]*manifest.Object{}
	for _, object := range objects {
		byKind[object.GetKind()] = object
	}
	return byKind
}

func TestTheOperatorIsMonitoredWhereThatIsServed(t *testing.T) {
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		if object := monitored(t)[kind]; object == nil || object.GetLabels()["release"] != "prometheus" {
			t.Errorf("%s: %v", kind, object)
		}
		if found := find[metav1.PartialObjectMetadata](t, kind, release.Spec{Name: "op", Chart: "builtin:operator"}, values{}); found.Name != "" {
			t.Errorf("a %s is rendered for a cluster that does not serve it", kind)
		}
	}
}
