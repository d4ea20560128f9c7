package topology_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/topology"
)

// One cluster is upgraded through every version, and on each the probe must foretell what a real apply keeps.
func TestProbeAgreesWithApply(t *testing.T) {
	t.Parallel()
	all := []string{"PreferClose", "PreferSameZone", "PreferSameNode"}
	c := testcluster.Start(t, testcluster.Options{Version: "1.29"})
	for i, test := range []struct {
		version       string
		kept, refused []string
	}{
		{"1.29", []string{}, all},
		{"1.30", []string{}, nil},
		{"1.33", all[:1], all[1:]},
		{"1.34", all, nil},
	} {
		if i > 0 {
			c.Restart(t, test.version)
		}
		want := topology.Supports{TrafficDistribution: test.kept, UnhealthyPodEvictionPolicy: true}
		profile, err := topology.Load("MultiZone", test.version)
		if err != nil {
			t.Fatal(err)
		}
		for source, got := range map[string]topology.Supports{"probe": mustDetect(t, c).Supports, "profile": profile.Supports} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, by %s (-want +got):\n%s", test.version, source, diff)
			}
		}
		if unlike := unlikeItsVersion(t, c); len(unlike) > 0 {
			t.Errorf("%s: the table is wrong about %v", test.version, unlike)
		}
		for _, value := range all {
			kept, err := applyService(t, c, value, 80)
			refused := apierr.BlamesOnly(err, "spec.trafficDistribution")
			if kept != slices.Contains(test.kept, value) || refused != slices.Contains(test.refused, value) || refused != (err != nil) {
				t.Errorf("%s, applying %s: kept %t, refused %t, error %v", test.version, value, kept, refused, err)
			}
		}
	}
	if _, err := applyService(t, c, "Nonsense", 99999); err == nil || apierr.BlamesOnly(err, "spec.trafficDistribution") {
		t.Errorf("a Service with a bad port too counts as refused for its traffic distribution: %v", err)
	}
}

// unlikeItsVersion probes every gated field, and returns the answers that a profile would not give.
func unlikeItsVersion(t *testing.T, c *testcluster.Cluster) map[string]bool {
	t.Helper()
	api, err := c.Client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, path := range kubeapi.GatedFields(kubeapi.Minor(api.Version)) {
		names = append(names, path.String())
	}
	answers, err := topology.ProbeFields(t.Context(), c.Client, api, "not-made-yet", names)
	if err != nil || len(answers) < len(names)*3/4 {
		t.Fatalf("%d answers for %d fields: %v", len(answers), len(names), err)
	}
	profile, _ := topology.Load("MultiZone", api.Version)
	maps.DeleteFunc(answers, func(name string, probed bool) bool {
		usual, err := profile.SupportsField(name)
		return err == nil && usual == probed
	})
	return answers
}

func applyService(t *testing.T, c *testcluster.Cluster, value string, port int) (kept bool, err error) {
	t.Helper()
	body := fmt.Appendf(nil, "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: %d}], trafficDistribution: %s}}", port, value)
	service, err := c.Client.Typed.CoreV1().Services("default").Patch(t.Context(), "web", types.ApplyYAMLPatchType, body,
		metav1.PatchOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}})
	return err == nil && service.Spec.TrafficDistribution != nil, err
}

func TestProbeSeesAFeatureGate(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Version: "1.30", Flags: map[string]string{
		"feature-gates": "ServiceTrafficDistribution=true,PDBUnhealthyPodEvictionPolicy=false,UserNamespacesSupport=true,PodLifecycleSleepAction=false",
	}})
	if diff := cmp.Diff(topology.Supports{TrafficDistribution: []string{"PreferClose"}}, mustDetect(t, c).Supports); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	want := map[string]bool{
		"v1/Service.spec.trafficDistribution":                           true,
		"policy/v1/PodDisruptionBudget.spec.unhealthyPodEvictionPolicy": false,
		"v1/Pod.spec.initContainers.lifecycle.postStart.sleep":          false,
		"v1/Pod.spec.initContainers.lifecycle.preStop.sleep":            false,
		"v1/Pod.spec.hostUsers":                                         true,
		"v1/Pod.spec.containers.lifecycle.postStart.sleep":              false,
		"v1/Pod.spec.containers.lifecycle.preStop.sleep":                false,
	}
	if diff := cmp.Diff(want, unlikeItsVersion(t, c)); diff != "" {
		t.Errorf("the fields that differ from the version's defaults (-want +got):\n%s", diff)
	}
}
