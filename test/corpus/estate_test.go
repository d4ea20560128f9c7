package corpus_test

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/go-containerregistry/pkg/registry"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/release"
)

// estateChart is a chart as a team runs it.
type estateChart struct {
	directory string
	// values are given to Helm with --set.
	values string
	// annotations is the key of a workload's pod annotations.
	annotations string
}

func estate() []estateChart {
	return []estateChart{
		{"bitnami-postgresql", "auth.username=shop,auth.database=shop", "primary.podAnnotations"},
		{"argo-argo-cd", "server.replicas=2,dex.enabled=false", "server.podAnnotations"},
		{"bitnami-redis", "replica.replicaCount=1", "master.podAnnotations"},
		{"bitnami-mysql", "auth.rootPassword=given-by-the-team", "primary.podAnnotations"},
		{"bitnami-rabbitmq", "auth.username=shop", "podAnnotations"},
		{"bitnami-keycloak", "auth.adminUser=shop", "podAnnotations"},
		{"grafana-grafana", "persistence.enabled=true", "podAnnotations"},
		{"prom-alertmanager", "replicaCount=2", "podAnnotations"},
		{"prom-kube-state-metrics", "replicas=2", "podAnnotations"},
		{"prom-prometheus-node-exporter", "service.port=9101,securityContext.runAsUser=1000650000", "podAnnotations"},
	}
}

// TestAnEstateMovesInAndOut has Helm 3 install from a chart repository, and Helm 4 from a registry.
func TestAnEstateMovesInAndOut(t *testing.T) {
	dir := corpus(t)
	helms := map[string]string{"3": findHelm(t, "3"), "4": findHelm(t, "4")}
	site := newSite(t, testcluster.Options{Controllers: true, Scheduler: true})
	testkubelet.Start(t, site.Client, nil).Script(func(pod *corev1.Pod) testkubelet.Outcome {
		if pod.Annotations["edition"] == "broken" {
			return testkubelet.Outcome{State: testkubelet.Crashing}
		}
		return testkubelet.Outcome{State: testkubelet.Normal}
	})

	charts := estate()
	if !slow() {
		charts = charts[:1]
	}
	for _, chart := range charts {
		for major, helm := range helms {
			t.Run(chart.directory+"/helm"+major, func(t *testing.T) {
				s := site.shell(t)
				defer s.wipe()
				s.moveInAndOut(helm, chart, s.publish(helm, filepath.Join(dir, chart.directory), major == "4"))
			})
		}
	}
}

// publish serves a chart on loopback, and returns Helm's arguments for it.
func (s *shell) publish(helm, directory string, inRegistry bool) []string {
	s.run(helm, "package", directory, "--destination", "published")
	archives, err := filepath.Glob(filepath.Join(s.dir, "published", "*.tgz"))
	s.must(err)
	var chart struct{ Name, Version string }
	s.must(yaml.Unmarshal([]byte(s.run(helm, "show", "chart", directory)), &chart))

	if inRegistry {
		server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
		s.t.Cleanup(server.Close)
		address := "oci://" + server.Listener.Addr().String() + "/charts"
		s.run(helm, "push", archives[0], address, "--plain-http")
		return []string{address + "/" + chart.Name, "--version", chart.Version, "--plain-http"}
	}
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(archives[0]))))
	s.t.Cleanup(server.Close)
	s.run(helm, "repo", "index", "published")
	s.run(helm, "repo", "add", "team", server.URL, "--force-update")
	return []string{"team/" + chart.Name, "--version", chart.Version}
}

func (s *shell) moveInAndOut(helm string, chart estateChart, source []string) {
	withHelm := func(more ...string) {
		s.run(helm, append(append([]string{"upgrade", "--install", "app", "--no-hooks", "--set", chart.values}, source...), more...)...)
	}
	edition := func(name string) string { return "--set=" + chart.annotations + ".edition=" + name }
	rolled := cmpopts.IgnoreFields(state{}, "PodTemplates")
	withHelm()
	original := s.state()

	if writes := s.writes(func() { s.run(s.topoform, "import") }); len(writes) > 0 {
		s.t.Fatalf("import wrote %v", writes)
	}
	if strings.HasPrefix(source[0], "oci://") {
		s.nameRegistry(source)
	}
	file := []string{"-c", "topoform.yaml", "--no-hooks"}
	s.wantOnlyOwnership(s.exits(1, s.topoform, append([]string{"diff", "--adopt", "-o", "json"}, file...)...).stdout)
	apply := append([]string{"apply"}, file...)
	s.run(s.topoform, append(apply, "--adopt")...)
	s.wantState("adoption", original)
	s.wantSettled(file...)

	s.run(s.topoform, append(apply, edition("second"))...)
	s.wantState("an upgrade", original, rolled)
	upgraded := s.state()
	if cmp.Equal(upgraded, original) {
		s.t.Fatal("the upgrade changed no pod template")
	}

	s.exits(2, s.topoform, append(apply, edition("broken"), "--atomic", "--timeout=20s")...)
	s.wantState("a failed atomic upgrade", upgraded)

	s.run(s.topoform, "rollback", "app", "1", "--no-hooks")
	s.wantState("a rollback to Helm's revision", original)

	s.run(s.topoform, append(apply, edition("second"))...)
	s.must(s.Client.Typed.CoreV1().Secrets(s.namespace).
		DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "owner=helm,name=app"}))
	s.run(s.topoform, "leave", "app")
	s.wantState("leaving", upgraded)
	withHelm(edition("second"))
	s.wantState("Helm's return", upgraded, rolled)
	withHelm(edition("third"))
	withHelm()
	s.wantState("two more upgrades by Helm", original, rolled)
	if templates, _ := json.Marshal(s.state().PodTemplates); strings.Contains(string(templates), `"edition"`) {
		s.t.Error("Helm could not remove a field that topoform had set")
	}
}

// nameRegistry does what import's note asks for, as Helm does not record a chart's registry.
func (s *shell) nameRegistry(source []string) {
	path := filepath.Join(s.dir, "topoform.yaml")
	content, err := os.ReadFile(path)
	s.must(err)
	var file release.File
	s.must(yaml.Unmarshal(content, &file))
	spec := &file.Releases[0]
	spec.Chart, spec.Repo, spec.Version, spec.PlainHTTP = source[0], "", source[2], true
	content, err = yaml.Marshal(file)
	s.must(err)
	s.must(os.WriteFile(path, content, 0o600))
}

func (s *shell) wantOnlyOwnership(diff string) {
	s.t.Helper()
	var previews []struct {
		Changes []struct {
			Note   string
			Fields []json.RawMessage
		}
	}
	s.must(json.Unmarshal([]byte(diff), &previews))
	for _, change := range previews[0].Changes {
		if !strings.HasPrefix(change.Note, "adopted from") || len(change.Fields) > 0 {
			s.t.Fatalf("diff --adopt shows more than ownership: %q %s", change.Note, change.Fields)
		}
	}
}

func TestFiveThousandObjectsRollBack(t *testing.T) {
	if !slow() {
		t.Skip("set TOPOFORM_SLOW=1")
	}
	s := newSite(t, testcluster.Options{}).shell(t)
	fleet, err := filepath.Abs("../../hack/bench/fleet")
	s.must(err)
	first := []string{"app", fleet, "--wait=false", "--set", "apps=1000"}
	s.run(s.topoform, append([]string{"apply"}, first...)...)
	before := s.state()
	if len(before.UIDs) != 5000 {
		t.Fatalf("%d objects, want 5000", len(before.UIDs))
	}
	s.run(s.topoform, "apply", "app", fleet, "--wait=false", "--set", "apps=1100,replicas=3,edition=second")
	s.run(s.topoform, "rollback", "app", "--wait=false")
	s.wantState("the rollback", before)
	s.run(s.topoform, append([]string{"diff"}, first...)...)
}
