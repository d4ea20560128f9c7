package operator

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/topology"
)

func TestHolds(t *testing.T) {
	const nodes, openShift = topology.FromNodes, topology.FromOpenShift
	var (
		now    = time.Now()
		stored = []byte("{}")
	)
	for _, step := range []struct {
		name    string
		after   time.Duration
		source  topology.Source
		profile string
		want    string
	}{
		{"the first sight counts at once", 0, nodes, "SingleReplica", "1 replicas, quorum 1"},
		{"nodes join", 0, nodes, "HighlyAvailable", "1 replicas, quorum 1, due in 30s"},
		{"and leave in time", 29 * time.Second, nodes, "SingleReplica", "1 replicas, quorum 1"},
		{"a second joins again", 5 * time.Second, nodes, "DualReplica", "1 replicas, quorum 1, due in 30s"},
		{"a third, and both pools wait for it", 10 * time.Second, nodes, "HighlyAvailable", "1 replicas, quorum 1, due in 30s"},
		{"the mode rises first", 30 * time.Second, nodes, "HighlyAvailable", "2 replicas, quorum 1, due in 9m30s"},
		{"then the quorum", 570 * time.Second, nodes, "HighlyAvailable", "2 replicas, quorum 3"},
		{"nodes leave", time.Hour, nodes, "SingleReplica", "2 replicas, quorum 3, due in 10m0s"},
		{"for almost long enough", 599 * time.Second, nodes, "SingleReplica", "2 replicas, quorum 3, due in 1s"},
		{"for long enough", time.Second, nodes, "SingleReplica", "1 replicas, quorum 1"},
		{"OpenShift's word counts at once", 0, openShift, "DualReplica", "2 replicas, quorum 1"},
		{"but its nodes do not", 0, openShift, "HighlyAvailable", "2 replicas, quorum 1, due in 10m0s"},
		{"downward too", 0, openShift, "SingleReplica", "1 replicas, quorum 1"},
	} {
		facts, err := topology.Load(step.profile, "")
		if err != nil {
			t.Fatal(err)
		}
		// Each step is a new process, which has only what the last one stored.
		var s heldTopology
		if err := json.Unmarshal(stored, &s); err != nil {
			t.Fatal(err)
		}
		facts.Source, now = step.source, now.Add(step.after)
		due := s.observe(facts, DefaultHolds(), now)
		stored, err = json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%d replicas, quorum %d", s.applyTo(facts).Workers.Replicas, s.applyTo(facts).Workers.Quorum)
		if !due.IsZero() {
			got += ", due in " + due.Sub(now).String()
		}
		if got != step.want {
			t.Fatalf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
}

// Operators are upgraded in place. Add fixtures, and never change this one.
func TestStateOfTheFirstRelease(t *testing.T) {
	fixture, err := os.ReadFile("testdata/state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := decodeState(fixture)
	if err != nil {
		t.Fatal(err)
	}
	again, err := json.MarshalIndent(decoded, "", "  ")
	if diff := cmp.Diff(string(fixture), string(again)+"\n"); err != nil || diff != "" {
		t.Errorf("%v (-stored +read):\n%s", err, diff)
	}
	if _, err := decodeState([]byte(`{"format":2}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a later format gives %v", err)
	}
}
