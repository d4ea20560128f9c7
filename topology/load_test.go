package topology_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/topology"
)

func ExampleLoad() {
	for _, version := range []string{"1.30", "1.33", "1.34"} {
		facts, err := topology.Load("MultiZone", version)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s: %d replicas, traffic %q\n", facts.KubeVersion, facts.Workers.Replicas, facts.TrafficDistribution)
	}
	// Output:
	// v1.30.0: 2 replicas, traffic ""
	// v1.33.0: 2 replicas, traffic "PreferClose"
	// v1.34.0: 2 replicas, traffic "PreferSameZone"
}

func load(t *testing.T, profileOrFile string) *topology.Facts {
	t.Helper()
	facts, err := topology.Load(profileOrFile, "")
	if err != nil {
		t.Fatal(err)
	}
	return facts
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "facts.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachProfileReadsBackFromAFile(t *testing.T) {
	for _, name := range topology.Profiles() {
		want := load(t, strings.ToLower(name))
		saved, err := json.Marshal(want)
		if err != nil || strings.Contains(string(saved), "null") {
			t.Fatalf("%s: templates cannot range over or count a null: %s, %v", name, saved, err)
		}
		if diff := cmp.Diff(want, load(t, save(t, string(saved)))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// Users keep these files for years. Add fixtures, and never change this one.
func TestFactsSavedByTheFirstRelease(t *testing.T) {
	want := &topology.Facts{
		Source: topology.FromOpenShift, KubeVersion: "v1.33.4+k3s1",
		ControlPlane: topology.Pool{Mode: topology.HighlyAvailable, Nodes: 3, Zones: []string{"1", "2"}, Replicas: 2, PDB: true, Quorum: 3},
		Workers:      topology.Pool{Mode: topology.SingleReplica, Nodes: 0, Zones: []string{}, Replicas: 1, Quorum: 1},
		Supports:     topology.Supports{TrafficDistribution: []string{}},
		OpenShift: topology.OpenShift{
			FeatureSet:   "TechPreviewNoUpgrade",
			FeatureGates: topology.FeatureGates{Enabled: []string{"A"}, Disabled: []string{"B"}},
			Proxy:        topology.Proxy{HTTPProxy: "http://proxy:3128", NoProxy: ".svc"},
		},
		APIVersions: []string{"v1", "v1/Pod"},
	}
	if diff := cmp.Diff(want, load(t, "testdata/facts-v1.yaml")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if upgraded, err := topology.Load("testdata/facts-v1.yaml", "1.34"); err != nil || upgraded.TrafficDistribution != "PreferSameZone" {
		t.Errorf("at 1.34: got %+v, %v", upgraded, err)
	}
}

func TestAShortFileIsCompleted(t *testing.T) {
	facts := load(t, save(t, "kubeVersion: 1.30\ncontrolPlane: {mode: external}\nworkers: {mode: highlyavailable, zones: [a, b]}\n"))
	got := []string{facts.KubeVersion, shape(facts.ControlPlane), shape(facts.Workers), facts.TrafficDistribution}
	want := []string{"v1.30.0", "External nodes=0 [] replicas=1 pdb=false quorum=1", "HighlyAvailable nodes=3 [a b] replicas=2 pdb=true quorum=3", ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBadFiles(t *testing.T) {
	const controlPlane = "controlPlane: {mode: External}\n"
	for content, want := range map[string]string{
		"# nothing\n":                              `controlPlane: mode is missing`,
		controlPlane:                               `workers: mode is missing`,
		controlPlane + "workers: {mode: Huge}":     `workers: mode "Huge"`,
		controlPlane + "wrokers: {mode: External}": `facts.yaml:2: unknown key "wrokers"`,
		controlPlane + "workers: {mode: SingleReplica, replicas: 2, pdb: yes}": "does not suit mode SingleReplica",
		controlPlane + "workers: {mode: HighlyAvailable, quorum: 2}":           "must be odd",
		controlPlane + "workers: {mode: External}\nkubeVersion: new":           `"new" is not a Kubernetes version`,
		controlPlane + "workers: {mode: External}\ntrafficDistribution: Near":  `"Near" is not one of`,
	} {
		_, err := topology.Load(save(t, content), "")
		wantError(t, err, "facts.yaml", want)
	}
	_, err := topology.Load("HighlyAvailible", "")
	wantError(t, err, "neither a file nor a profile", "HighlyAvailable")
}

func TestRedacted(t *testing.T) {
	for address, want := range map[string]string{
		"http://proxy:3128":             "http://proxy:3128",
		"https://me:p@s/s#w@proxy:3128": "https://proxy:3128",
		"me:secret@proxy":               "proxy",
	} {
		facts := &topology.Facts{OpenShift: topology.OpenShift{Proxy: topology.Proxy{HTTPProxy: address, HTTPSProxy: address}}}
		if got := facts.Redacted().OpenShift.Proxy; got.HTTPProxy != want || got.HTTPSProxy != want || facts.OpenShift.Proxy.HTTPProxy != address {
			t.Errorf("%s: got %+v, want %s, and the original unchanged", address, got, want)
		}
	}
}

func TestStabilize(t *testing.T) {
	for _, test := range []struct {
		name, was, now string
		source         topology.Source
		want, advice   string
	}{
		{"a lost node", "HighlyAvailable", "SingleReplica", topology.FromNodes, "HighlyAvailable nodes=1 [] replicas=2 pdb=true quorum=3", "topology to SingleReplica"},
		{"more nodes", "SingleReplica", "MultiZone", topology.FromNodes, "HighlyAvailable nodes=3 [a b c] replicas=2 pdb=true quorum=1", "topology to MultiZone"},
		{"OpenShift's word", "HighlyAvailable", "SingleReplica", topology.FromOpenShift, "SingleReplica nodes=1 [] replicas=1 pdb=false quorum=1", ""},
		{"the user's word", "HighlyAvailable", "SingleReplica", topology.FromProfile, "SingleReplica nodes=1 [] replicas=1 pdb=false quorum=1", ""},
	} {
		now := load(t, test.now)
		now.Source = test.source
		held, reasons := now.Stabilize(load(t, test.was))
		if got := shape(held.Workers); got != test.want || (test.advice == "") != (reasons == nil) || !strings.Contains(fmt.Sprint(reasons), test.advice) {
			t.Errorf("%s: got %s because %q, want %s", test.name, got, reasons, test.want)
		}
		if shape(now.Workers) != shape(load(t, test.now).Workers) {
			t.Errorf("%s: Stabilize changed its receiver", test.name)
		}
	}
}

func TestTaintsThatTakeAWorkerAway(t *testing.T) {
	for taint, worker := range map[corev1.Taint]bool{
		{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}:                            false,
		{Key: "node-role.kubernetes.io/arbiter", Effect: corev1.TaintEffectNoSchedule}:           false,
		{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoExecute}:                         false,
		{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectPreferNoSchedule}:                      true,
		{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}:                     true,
		{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}:            true,
		{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}:                    true,
		{Key: "karpenter.sh/controller", Effect: corev1.TaintEffectNoSchedule}:                   false,
		{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoExecute}:             true,
		{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule}: true,
	} {
		if got := topology.Place(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}).Worker; got != worker {
			t.Errorf("%s: worker is %t, want %t", taint.ToString(), got, worker)
		}
	}
}

func TestAnElasticPoolReadsBackFromAFile(t *testing.T) {
	want := load(t, "HighlyAvailable")
	want.Workers.Nodes, want.Workers.Elastic = 0, true
	saved, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, load(t, save(t, string(saved)))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
