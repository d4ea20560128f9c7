package topology

import (
	"fmt"
	"slices"
	"strings"
)

// Mode is how redundant a pool of nodes is. The names are OpenShift's.
type Mode string

// The modes.
const (
	External               Mode = "External"
	SingleReplica          Mode = "SingleReplica"
	DualReplica            Mode = "DualReplica"
	HighlyAvailableArbiter Mode = "HighlyAvailableArbiter"
	HighlyAvailable        Mode = "HighlyAvailable"
)

// modes lists the modes from the least redundant to the most.
func modes() []Mode {
	return []Mode{External, SingleReplica, DualReplica, HighlyAvailableArbiter, HighlyAvailable}
}

// Below reports whether m is less redundant than other.
func (m Mode) Below(other Mode) bool {
	return slices.Index(modes(), m) < slices.Index(modes(), other)
}

func parseMode(name string) (Mode, error) {
	if name == "" {
		return "", fmt.Errorf("mode is missing, and must be one of %v", modes())
	}
	for _, mode := range modes() {
		if strings.EqualFold(name, string(mode)) {
			return mode, nil
		}
	}
	return "", fmt.Errorf("mode %q is not one of %v", name, modes())
}

// Pool is a set of nodes, together with the settings that suit a workload which runs on them.
type Pool struct {
	Mode  Mode     `json:"mode"`
	Nodes int      `json:"nodes"`
	Zones []string `json:"zones"`
	// Elastic is set if nodes are added when pods need them, so that Nodes and Zones are not limits. It is omitted when
	// false, so that older records and golden files that hold a whole pool still match.
	Elastic bool `json:"elastic,omitzero"`
	// Replicas is the replica count for a stateless or leader-elected workload.
	Replicas int `json:"replicas"`
	// PDB says whether that workload should have a PodDisruptionBudget. On one node it would block every drain.
	PDB bool `json:"pdb"`
	// Quorum is the number of members for a consensus workload.
	Quorum int `json:"quorum"`
}

func newPool(mode Mode, nodes int, zones ...string) Pool {
	pool := Pool{Nodes: nodes, Zones: zones, Quorum: 1}
	if nodes >= 3 {
		pool.Quorum = 3
	}
	return pool.WithMode(mode)
}

// WithMode returns a copy of p in that mode, with the replicas and budget that follow from it.
func (p Pool) WithMode(mode Mode) Pool {
	p.Mode, p.Replicas, p.PDB = mode, 1, false
	if SingleReplica.Below(mode) {
		p.Replicas, p.PDB = 2, true
	}
	return p
}

// namedPool is a pool with its JSON name, for messages.
type namedPool struct {
	*Pool

	name string
}

func (f *Facts) pools() [2]namedPool {
	return [2]namedPool{{&f.ControlPlane, "controlPlane"}, {&f.Workers, "workers"}}
}
