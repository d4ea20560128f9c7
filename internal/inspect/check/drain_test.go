package check_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/render/fit"
)

// What stops a drain or a rollout, in the words of the control plane or of [site.drain].
const (
	refused       = "would violate the pod's disruption budget"
	unschedulable = "didn't match pod anti-affinity rules"
	cameBack      = "came back to the cordoned node"
)

type scenario struct {
	manifests string
	nodes     int
	crashing  bool
	// rule is what check must report, and obstacle what must then happen. Both are empty for a clean one.
	rule, obstacle string
	// fit is what gets the same drain through, if anything does.
	fit string
}

func scenarios() map[string]scenario {
	const (
		f1, f2, f3, f4 = "budget-blocks-drain", "unhealthy-pods-block-drain", "cannot-schedule", "tolerates-cordon"
		allow          = "unhealthyPodEvictionPolicy: AlwaysAllow, "
		replicas       = "replicas=Deployment/web"
	)
	perRevision := strings.Replace(apart, "topologyKey", "matchLabelKeys: [pod-template-hash], topologyKey", 1)
	hostPort := strings.Replace(deployment(2, ""), "image: c", "image: c, ports: [{containerPort: 80, hostPort: 80}]", 1)
	return map[string]scenario{
		"one-of-one":       {manifests: deployment(1, "") + budget("b", allow+"minAvailable: 1"), nodes: 2, rule: f1, obstacle: refused, fit: replicas},
		"rounded-up":       {manifests: deployment(2, "") + budget("b", allow+"minAvailable: 51%"), nodes: 2, rule: f1, obstacle: refused, fit: replicas},
		"half":             {manifests: deployment(2, "") + budget("b", allow+"minAvailable: 50%"), nodes: 2},
		"one-percent":      {manifests: deployment(2, "") + budget("b", allow+"maxUnavailable: 1%"), nodes: 2},
		"neither-field":    {manifests: deployment(2, "") + budget("b", allow), nodes: 2, rule: f1, obstacle: refused, fit: replicas},
		"both-fields":      {manifests: deployment(2, "") + budget("b", allow+"minAvailable: 1, maxUnavailable: 1"), nodes: 2, rule: f1, obstacle: "cannot be both set", fit: replicas},
		"single-node":      {manifests: deployment(2, "") + budget("b", allow+"maxUnavailable: 1"), nodes: 1, rule: f1, obstacle: refused, fit: replicas},
		"single-pod":       {manifests: deployment(1, "") + budget("b", allow+"maxUnavailable: 1"), nodes: 1},
		"two-budgets":      {manifests: deployment(2, "") + budget("a", allow+"maxUnavailable: 1") + budget("b", allow+"maxUnavailable: 1"), nodes: 2, rule: f1, obstacle: "more than one PodDisruptionBudget"},
		"with-a-daemonset": {manifests: deployment(2, "") + workload("DaemonSet", "agent", "", "") + budget("b", allow+"maxUnavailable: 1"), nodes: 2, rule: f1, obstacle: refused},

		"crash-loop":         {manifests: deployment(2, "") + budget("b", "maxUnavailable: 1"), nodes: 2, crashing: true, rule: f2, obstacle: refused, fit: replicas},
		"crash-loop-alone":   {manifests: deployment(1, "") + budget("b", "maxUnavailable: 1"), nodes: 2, crashing: true, rule: f2, obstacle: refused, fit: replicas},
		"crash-loop-allowed": {manifests: deployment(2, "") + budget("b", allow+"maxUnavailable: 1"), nodes: 2, crashing: true},

		"too-few-nodes": {manifests: deployment(3, apart), nodes: 2, rule: f3, obstacle: unschedulable, fit: replicas},
		"no-surge-room": {manifests: deployment(2, apart), nodes: 2, rule: f3, obstacle: unschedulable, fit: replicas},
		"surge-on-one":  {manifests: deployment(1, apart), nodes: 1, rule: f3, obstacle: unschedulable, fit: replicas},
		"host-port":     {manifests: hostPort, nodes: 2, rule: f3, obstacle: "free ports", fit: replicas},
		"surge-room":    {manifests: deployment(2, apart), nodes: 3},
		"per-revision":  {manifests: deployment(2, perRevision), nodes: 2},

		"blanket":         {manifests: deployment(1, blanket), nodes: 2, rule: f4, obstacle: cameBack, fit: "evictable=Deployment/web"},
		"only-no-execute": {manifests: deployment(1, "tolerations: [{operator: Exists, effect: NoExecute}]"), nodes: 2},
	}
}

// Each scenario rolls out and drains a node under the real controller manager, scheduler and eviction API.
func TestVerdictsAgreeWithARealDrain(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true})
	testkubelet.Start(t, c.Client, nil).Script(func(pod *corev1.Pod) testkubelet.Outcome {
		if strings.HasPrefix(pod.Spec.NodeName, "crash-loop") {
			return testkubelet.Outcome{State: testkubelet.Crashing}
		}
		return testkubelet.Outcome{}
	})
	t.Run("default APIs", func(t *testing.T) { expectDefaultAPIs(t, c) })
	var running sync.WaitGroup // They mostly wait, so t.Parallel's limit would only slow them.
	for name, s := range zoneScenarios() {
		running.Go(func() { t.Run(name, func(t *testing.T) { s.play(t, c, name) }) })
	}
	for name, s := range scenarios() {
		running.Go(func() { t.Run(name, func(t *testing.T) { s.play(t, newSite(t, c, name, s)) }) })
	}
	running.Wait()
}

func (s scenario) play(t *testing.T, site *site) {
	objects, facts := parse(t, s.manifests), profile(t, map[int]string{1: "SingleReplica", 2: "DualReplica", 3: "HighlyAvailable"}[s.nodes], "1.34")
	verdict := func() string {
		findings, err := check.Run(objects, facts, check.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var rules []string
		for _, finding := range findings {
			if finding.Rule != "not-spread" {
				rules = append(rules, finding.Rule)
			}
		}
		return strings.Join(slices.Compact(rules), " ")
	}
	if got := verdict(); got != s.rule {
		t.Fatalf("check reports %q, want %q", got, s.rule)
	}
	site.objects = objects
	if s.rule != "" {
		staysStuck(t, site, s.obstacle)
		if s.fit == "" {
			return
		}
		rule, err := fit.ParseFlag(s.fit)
		if err == nil {
			objects, err = fit.Apply(objects, []fit.Rule{rule}, fit.Cluster{Facts: facts})
		}
		if got := verdict(); err != nil || got != "" {
			t.Fatalf("after fit, check reports %q (%v)", got, err)
		}
		site.upgrade(objects)
	}
	testcluster.Eventually(t, site.advance)
}

// staysStuck waits for the obstacle, and then for as many more tries as would get past a passing one.
func staysStuck(t *testing.T, site *site, obstacle string) {
	t.Helper()
	for range 15 {
		testcluster.Eventually(t, func() error {
			err := site.advance()
			if err == nil {
				t.Fatal("the node drained, though check said that it would not")
			}
			if !strings.Contains(err.Error(), obstacle) {
				return errors.Join(fmt.Errorf("want to be stopped by %q", obstacle), err)
			}
			return nil
		})
		time.Sleep(200 * time.Millisecond)
	}
}

// expectDefaultAPIs shares the drain's apiserver.
func expectDefaultAPIs(t *testing.T, c *testcluster.Cluster) {
	api, err := c.Client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	served, assumed := api.Versions(), kubeapi.Defaults("1.34")
	subresource := regexp.MustCompile(`(Options|Scale|Eviction|TokenRequest)$`)
	for _, name := range served {
		if !subresource.MatchString(name) && !slices.Contains(assumed, name) {
			t.Errorf("%s is served, but not assumed", name)
		}
	}
	for _, name := range assumed {
		if isGroupVersion := name == strings.ToLower(name); isGroupVersion && !slices.Contains(served, name) {
			t.Errorf("%s is assumed, but not served", name)
		}
	}
}
