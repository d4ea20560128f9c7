package corpus_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/internal/testing/testsops"
)

const fleetFile = `
defaults: {namespace: shop, createNamespace: true, repo: "REPOSITORY"}
environments:
  edge: {kubeContext: edge, facts: facts/edge.yaml}
  stage: {kubeContext: stage, facts: facts/stage.yaml}
  prod: {kubeContext: prod, facts: facts/prod.yaml}
releases:
  - {name: crds, chart: prometheus-operator-crds}
  - {name: state, chart: kube-state-metrics, needs: [crds], set: [prometheus.monitor.enabled=true]}
  - {name: nodes, chart: prometheus-node-exporter}
  - {name: alerts, chart: alertmanager}
  - {name: grafana, chart: grafana}
  - {name: db, chart: postgresql, values: [db.sops.yaml]}
  - {name: cache, chart: redis, set: [architecture=standalone]}
  - {name: web, chart: nginx, needs: [db], values: [web.yaml.gotmpl], set: [service.type=ClusterIP]}
  - {name: loose, chart: ./loose, repo: ""}
`

// TestOneFileRunsThreeClusters takes public charts, a plain directory and an encrypted password to clusters of three
// versions and shapes, and promotes a chart in one of them.
func TestOneFileRunsThreeClusters(t *testing.T) {
	const password = "not-for-any-output"
	dir, helm := corpus(t), findHelm(t, "4")
	if !slow() {
		t.Skip("set TOPOFORM_SLOW=1")
	}
	s := &shell{site: newMachine(t), t: t, namespace: "shop", dir: t.TempDir()}
	write := func(path, content string) {
		s.must(os.MkdirAll(filepath.Dir(path), 0o700))
		s.must(os.WriteFile(path, []byte(content), 0o600))
	}
	publish := func(directory string, flags ...string) {
		s.run(helm, append([]string{"package", filepath.Join(dir, directory), "--destination", "published"}, flags...)...)
		s.run(helm, "repo", "index", "published")
	}
	for _, directory := range []string{
		"prom-prometheus-operator-crds", "prom-kube-state-metrics", "prom-prometheus-node-exporter", "prom-alertmanager",
		"grafana-grafana", "bitnami-postgresql", "bitnami-redis", "bitnami-nginx",
	} {
		publish(directory)
	}
	repository := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(s.dir, "published"))))
	defer repository.Close()

	key := testsops.NewKey(t)
	write(filepath.Join(s.home, ".config/sops/age/keys.txt"), key.Identity)
	write(filepath.Join(s.dir, "topoform.yaml"), strings.Replace(fleetFile, "REPOSITORY", repository.URL, 1))
	write(filepath.Join(s.dir, "db.sops.yaml"), key.Encrypt(t, "db.yaml", "auth: {postgresPassword: "+password+"}"))
	write(filepath.Join(s.dir, "web.yaml.gotmpl"), "replicaCount: {{ .Topology.workers.replicas }}\npdb: {create: {{ .Topology.workers.pdb }} }")
	write(filepath.Join(s.dir, "loose/settings.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
	clusters := s.startFleet()

	topoform := func(status int, verb string, args ...string) string {
		t.Helper()
		got := s.exits(status, s.topoform, append([]string{verb, "-c", "topoform.yaml"}, args...)...)
		if strings.Contains(got.stdout+got.stderr, password) {
			t.Errorf("%s shows the password", verb)
		}
		t.Logf("%s %v printed %d lines", verb, args, strings.Count(got.stdout+got.stderr, "\n"))
		return got.stdout
	}
	topoform(0, "lock")
	for name, replicas := range map[string]int32{"edge": 1, "stage": 2, "prod": 2} {
		topoform(0, "detect", "-e", name, "--save")
		topoform(1, "diff", "-e", name)
		topoform(0, "apply", "-e", name)
		topoform(0, "status", "-e", name, "--exit-code")

		client := clusters[name].Client.Typed
		web, err := client.AppsV1().Deployments("shop").Get(t.Context(), "web-nginx", metav1.GetOptions{})
		s.must(err)
		secret, err := client.CoreV1().Secrets("shop").Get(t.Context(), "db-postgresql", metav1.GetOptions{})
		s.must(err)
		if *web.Spec.Replicas != replicas || string(secret.Data["postgres-password"]) != password {
			t.Errorf("%s has %d replicas, want %d; or it lacks the password", name, *web.Spec.Replicas, replicas)
		}
	}
	topoform(2, "apply", "-e", "prod", "--kube-context", "stage")
	topoform(0, "golden", "--update")

	// A newer chart changes nothing until it is promoted, and then only where it is.
	publish("prom-kube-state-metrics", "--version", "99.0.0")
	topoform(0, "golden")
	topoform(0, "lock", "--update", "-e", "stage", "state")
	report := topoform(1, "golden")
	if !strings.Contains(report, "restarts: Deployment/state-kube-state-metrics") || regexp.MustCompile(`\b(edge|prod)\b`).MatchString(report) {
		t.Errorf("golden should show a restart on stage alone:\n%s", report)
	}
	if summary := topoform(0, "apply", "-e", "stage"); !strings.Contains(summary, "1 changed, 8 unchanged") {
		t.Errorf("the promotion printed:\n%s", summary)
	}
	for name, cluster := range clusters {
		before := len(cluster.Audit(t))
		topoform(0, "apply", "-e", name)
		for _, request := range cluster.Audit(t)[before:] {
			if request.Writes() && strings.HasPrefix(request.UserAgent, "topoform/") {
				t.Errorf("a second apply to %s wrote %s", name, request)
			}
		}
	}
}

// startFleet starts three clusters whose pods become ready, and gives the shell a context for each.
func (s *shell) startFleet() map[string]*testcluster.Cluster {
	clusters, merged := map[string]*testcluster.Cluster{}, clientcmdapi.NewConfig()
	for name, shape := range map[string]struct {
		version string
		zones   []string
	}{"edge": {"1.30", []string{"a"}}, "stage": {"1.33", []string{"a", "a"}}, "prod": {"1.34", []string{"a", "b", "c"}}} {
		cluster := testcluster.Start(s.t, testcluster.Options{Version: shape.version, Controllers: true, Scheduler: true})
		for i, zone := range shape.zones {
			cluster.AddNode(s.t, fmt.Sprint("node-", i), testcluster.ControlPlane, testcluster.Zone+zone)
		}
		testkubelet.Start(s.t, cluster.Client, nil)

		own, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
		s.must(err)
		current := own.Contexts[own.CurrentContext]
		merged.Clusters[name], merged.AuthInfos[name] = own.Clusters[current.Cluster], own.AuthInfos[current.AuthInfo]
		merged.Contexts[name], clusters[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}, cluster
	}
	s.Kubeconfig = filepath.Join(s.home, "kubeconfig")
	s.must(clientcmd.WriteToFile(*merged, s.Kubeconfig))
	return clusters
}
