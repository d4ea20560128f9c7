package topology_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/topology"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func detect(t *testing.T, access testcluster.Access, need topology.Need) (*topology.Facts, error) {
	t.Helper()
	api, err := access.Client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return topology.Detect(t.Context(), access.Client, api, topology.Options{Need: need})
}

func mustDetect(t *testing.T, c *testcluster.Cluster) *topology.Facts {
	t.Helper()
	facts, err := detect(t, c.Access, topology.NeedSupport)
	if err != nil {
		t.Fatal(err)
	}
	return facts
}

func shape(pool topology.Pool) string {
	return fmt.Sprintf("%s nodes=%d %v replicas=%d pdb=%t quorum=%d", pool.Mode, pool.Nodes, pool.Zones, pool.Replicas, pool.PDB, pool.Quorum)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestDetectFromNodes(t *testing.T) {
	c := testcluster.Shared(t)
	const master = "node-role.kubernetes.io/master"
	for _, step := range []struct {
		add                            []string
		taint                          string
		controlPlane, workers, traffic string
	}{
		{nil, "", "External nodes=0 [] replicas=1 pdb=false quorum=1", "SingleReplica nodes=0 [] replicas=1 pdb=false quorum=1", ""},
		{
			[]string{"a", testcluster.ControlPlane, testcluster.Zone + "z2"}, "",
			"SingleReplica nodes=1 [z2] replicas=1 pdb=false quorum=1", "SingleReplica nodes=1 [z2] replicas=1 pdb=false quorum=1", "",
		},
		{
			[]string{"b", master, testcluster.Zone + "z2"}, master,
			"DualReplica nodes=2 [z2] replicas=2 pdb=true quorum=1", "SingleReplica nodes=1 [z2] replicas=1 pdb=false quorum=1", "",
		},
		{
			[]string{"c", testcluster.ControlPlane, master}, corev1.TaintNodeUnschedulable,
			"HighlyAvailable nodes=3 [z2] replicas=2 pdb=true quorum=3", "HighlyAvailable nodes=2 [z2] replicas=2 pdb=true quorum=1", "",
		},
		{
			[]string{"d", testcluster.Zone + "z1"}, corev1.TaintNodeUnreachable,
			"HighlyAvailable nodes=3 [z2] replicas=2 pdb=true quorum=3", "HighlyAvailable nodes=3 [z1 z2] replicas=2 pdb=true quorum=3", "PreferSameZone",
		},
	} {
		if step.add != nil {
			node := c.AddNode(t, step.add[0], step.add[1:]...)
			if step.taint != "" {
				node.Spec.Taints = []corev1.Taint{{Key: step.taint, Effect: corev1.TaintEffectNoSchedule}}
				if _, err := c.Client.Typed.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{}); err != nil {
					t.Fatal(err)
				}
			}
		}
		facts := mustDetect(t, c)
		got := []string{string(facts.Source), shape(facts.ControlPlane), shape(facts.Workers), facts.TrafficDistribution}
		if diff := cmp.Diff([]string{"nodes", step.controlPlane, step.workers, step.traffic}, got); diff != "" {
			t.Errorf("after adding %v (-want +got):\n%s", step.add, diff)
		}
	}
}

func TestDetectOnOpenShift(t *testing.T) {
	c := testcluster.Shared(t)
	c.InstallOpenShift(t)

	for mode, replicas := range map[topology.Mode]int{
		topology.SingleReplica: 1, topology.External: 1,
		topology.DualReplica: 2, topology.HighlyAvailableArbiter: 2, topology.HighlyAvailable: 2,
	} {
		c.SetOpenShiftTopology(t, string(mode), "HighlyAvailable")
		facts := mustDetect(t, c)
		want := topology.Pool{Mode: mode, Zones: []string{}, Replicas: replicas, PDB: replicas == 2, Quorum: 1}
		if diff := cmp.Diff(want, facts.ControlPlane); diff != "" || facts.Source != topology.FromOpenShift || facts.Workers.Replicas != 2 {
			t.Errorf("%s: source %s, workers %s, control plane (-want +got):\n%s", mode, facts.Source, shape(facts.Workers), diff)
		}
	}

	c.PatchOpenShift(t, "featuregates", `{"spec":{"featureSet":"TechPreviewNoUpgrade"}}`)
	c.PatchOpenShift(t, "featuregates", `{"status":{"featureGates":[
		{"version":"4.21.0","enabled":[{"name":"B"},{"name":"A"}]},
		{"version":"4.20.0","enabled":[{"name":"A"}],"disabled":[{"name":"B"}]}]}}`, "status")
	c.PatchOpenShift(t, "proxies", `{"status":{"httpsProxy":"http://me:secret@proxy:3128","noProxy":".svc"}}`, "status")
	for release, gates := range map[string]topology.FeatureGates{
		"":       {Enabled: []string{"A", "B"}, Disabled: []string{}},
		"2027.1": {Enabled: []string{"A", "B"}, Disabled: []string{}}, // A CI job's own.
		"4.20.0": {Enabled: []string{"A"}, Disabled: []string{"B"}},
	} {
		t.Setenv("RELEASE_VERSION", release)
		want := topology.OpenShift{
			FeatureSet: "TechPreviewNoUpgrade", FeatureGates: gates,
			Proxy: topology.Proxy{HTTPSProxy: "http://me:secret@proxy:3128", NoProxy: ".svc"},
		}
		if diff := cmp.Diff(want, mustDetect(t, c).OpenShift); diff != "" {
			t.Errorf("release %q (-want +got):\n%s", release, diff)
		}
	}

	api, err := c.Client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_, err = topology.Detect(t.Context(), c.Client, api, topology.Options{Need: topology.NeedShape, Release: "4.19.0"})
	wantError(t, err, `RELEASE_VERSION "4.19.0"`)

	_, err = detect(t, c.User(t, "node-reader", rule("", "nodes", "list")), topology.NeedShape)
	wantError(t, err, "permission to get ", ".config.openshift.io", "set the release's topology")

	if os.Getenv("TOPOFORM_OPENSHIFT_CRDS") == "" { // the real schema takes no mode from the future
		c.SetOpenShiftTopology(t, "Quintuple", "HighlyAvailable")
		_, err = detect(t, c.Access, topology.NeedShape)
		wantError(t, err, "controlPlaneTopology", `"Quintuple"`, "set the release's topology")
	}
}

func rule(group, plural, verb string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{plural}, Verbs: []string{verb}}
}

func TestEachNeedTakesOnlyItsOwnRights(t *testing.T) {
	c := testcluster.Shared(t)
	user := c.User(t, "climber")
	for need, missing := range []struct {
		permission string
		rules      []rbacv1.PolicyRule
	}{
		topology.NeedNothing: {},
		topology.NeedShape:   {"permission to list nodes", []rbacv1.PolicyRule{rule("", "nodes", "list")}},
		topology.NeedSupport: {"in namespace default, as a dry run", []rbacv1.PolicyRule{
			rule("", "services", "create"), rule("policy", "poddisruptionbudgets", "create"),
		}},
	} {
		if missing.rules != nil {
			_, err := detect(t, user, topology.Need(need))
			wantError(t, err, missing.permission, "set the release's topology")
			c.Grant(t, "climber", "", missing.rules...)
		}
		if _, err := detect(t, user, topology.Need(need)); err != nil {
			t.Errorf("need %d: %v", need, err)
		}
	}
	for _, request := range c.Audit(t) {
		if request.User == "climber" && request.Writes() {
			t.Errorf("detection wrote: %s", request)
		}
	}
}

func TestProbeWhereNoServiceCouldBeCreated(t *testing.T) {
	c := testcluster.Shared(t)
	full := c.Namespace(t)
	none := corev1.ResourceList{corev1.ResourceServices: resource.MustParse("0")}
	quotas := c.Client.Typed.CoreV1().ResourceQuotas(full)
	quota, err := quotas.Create(t.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: none},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	if _, err := quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, namespace := range []string{full, "not-yet-created"} {
		got, err := topology.Probe(t.Context(), c.Client, namespace)
		if diff := cmp.Diff(mustDetect(t, c).Supports, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", namespace, err, diff)
		}
	}
}
