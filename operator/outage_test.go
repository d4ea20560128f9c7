package operator_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/operator"
)

func (s *site) uidOf(note string) (uid types.UID) {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		live, err := s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Get(s.t.Context(), note, metav1.GetOptions{})
		uid = live.UID
		return err
	})
	return uid
}

// repairs returns once the operator has made a repair, and run a whole apply.
func (s *site) repairs(note string) {
	s.t.Helper()
	s.scribble(note)
	s.noteSays(note, "first")
	must(operator.Reconcile(s.t.Context(), s.Client, s.namespace, "topoform"))
}

func TestKillsOfTheApiserverChangeNoUID(t *testing.T) {
	kills := 3
	if os.Getenv("TOPOFORM_SLOW") != "" {
		kills = 50
	}
	// Each kill has an object of its own to repair, since one that keeps changing is repaired less and less often.
	file := fmt.Sprintf("releases: [{name: a, chart: ./notes, set: [count=%d]}]", kills)
	s := ownSite(t, "", map[string]string{"topoform.yaml": file, "notes/templates/gated.yaml": `
{{- range until 200 }}{{ if and (eq (mod . 40) 39) ($.Capabilities.APIVersions.Has (printf "g%d.example.com/v1" .)) }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: gated-{{ . }}}}
{{- end }}{{ end }}`})
	for i := range 200 {
		s.Define(t, fmt.Sprintf("g%d.example.com", i), "Crate")
	}
	p := s.start("op")
	uids := map[string]types.UID{}
	for i := 39; i < 200; i += 40 {
		uids[fmt.Sprint("gated-", i)] = s.uidOf(fmt.Sprint("gated-", i))
	}

	for kill := range kills {
		s.scribble(fmt.Sprint("a-", kill)) // The repair is in flight, or still due, when the apiserver dies.
		s.Restart(t, "")
		s.repairs(fmt.Sprint("a-", kill))
		for name, uid := range uids {
			if s.uidOf(name) != uid {
				t.Fatalf("kill %d replaced %s", kill+1, name)
			}
		}
	}
	for _, request := range s.writesBy("op", 0) {
		if request.Verb == "delete" && request.Resource == "configmaps" {
			t.Errorf("the operator sent %s", request)
		}
	}
	if !p.running() {
		t.Error("the operator has exited")
	}
}

func TestAnAggregatedAPIThatIsDownChangesNothing(t *testing.T) {
	const gauge = "gauges.example.com/v1/Gauge"
	s := ownSite(t, "", map[string]string{
		"topoform.yaml": "releases: [{name: a, chart: ./notes, values: [a.yaml.gotmpl]}]",
		"a.yaml.gotmpl": `count: {{ if and .Topology.workers.mode (has "` + gauge + `" .Topology.apiVersions) }}2{{ else }}1{{ end }}`,
	})
	address, _ := s.Webhook(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/gauges.example.com/v1" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "gauges.example.com/v1",
			"resources": [{"name": "gauges", "kind": "Gauge", "verbs": ["get"]}]}`)
	}))
	server := must(url.Parse(address))
	must(s.Client.Typed.CoreV1().Services(s.namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "up"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: server.Hostname()},
	}, metav1.CreateOptions{}))
	serveFrom := func(service string) {
		s.Apply(t, schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}, "v1.gauges.example.com",
			fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.gauges.example.com},
  spec: {group: gauges.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
    service: {namespace: %s, name: %s, port: %s}}}`, s.namespace, service, server.Port()))
		eventually(t, "discovery", func() bool {
			api := must(s.Client.Discover(t.Context()))
			return api.Unavailable("gauges.example.com") == (service != "up") && strings.Contains(fmt.Sprint(api.Versions()), "gauges.example.com")
		})
	}
	serveFrom("up")
	p := s.start("op")
	uid := s.uidOf("a-1")

	serveFrom("down")
	// The operator shows that it has read the API since, by rendering for a kind that came later.
	s.Define(t, s.namespace+".example.com", "Widget")
	s.awaits("widgets", "true", func() (any, error) { return s.note("a-0", "widgets") })
	s.repairs("a-0")
	if live, err := s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Get(t.Context(), "a-1", metav1.GetOptions{}); err != nil || live.UID != uid || !p.running() {
		t.Errorf("a-1 gives %v, with UID %s, want %s; running: %t", err, live.UID, uid, p.running())
	}
}

func TestRepairsWhileTheProbeCannotRun(t *testing.T) {
	s := ownSite(t, "", map[string]string{"topoform.yaml": webRelease})
	s.AddNode(t, "a", testcluster.Zone+"a")
	s.AddNode(t, "b", testcluster.Zone+"b")
	var down atomic.Bool
	s.Admit(t, s.namespace, "services", func(*admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if down.Load() {
			return nil
		}
		return &admissionv1.AdmissionResponse{Allowed: true}
	})
	p := s.start("op")
	p.serves("/metrics", s.metric("release_revision", "web", 1))
	s.rollOut(s.namespace, "web")
	s.reports("Available Upgradeable")
	p.terminate()

	down.Store(true)
	s.check(s.Client.Typed.PolicyV1().PodDisruptionBudgets(s.namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	p = s.start("op")
	p.logs("using the recorded support")
	s.runs(s.namespace, "web", 2)
	s.routes("web", "PreferSameZone")
	p.serves("/metrics", s.metric("release_revision", "web", 1))
}

func TestOperatesThroughAFlakyProxy(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.startAs(s.Flaky(t, 1), "run", "-c", "topoform.yaml")
	s.reports("Available Upgradeable")
	s.repairs("a-0")
	p.terminate()
}
