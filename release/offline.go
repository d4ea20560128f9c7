package release

import (
	"cmp"

	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// Offline returns what templates see of a cluster that is only described: by the release's topology, or by the saved
// facts of its environment, or else as a single node.
func (s Spec) Offline() (render.Environment, error) {
	facts, err := s.offlineFacts()
	if err != nil {
		return render.Environment{}, err
	}
	return s.Environment(facts), nil
}

func (s Spec) offlineFacts() (*topology.Facts, error) {
	if s.In.Facts == "" {
		return topology.Load(cmp.Or(s.Topology, string(topology.SingleReplica)), s.KubeVersion)
	}
	own, err := s.In.loadFacts(s.KubeVersion)
	if err != nil || !s.Pinned() {
		return own, err
	}
	// As on the cluster itself, a pinned topology gives only the shape.
	pinned, err := topology.Load(s.Topology, own.KubeVersion)
	if err != nil {
		return nil, err
	}
	pinned.APIVersions = own.APIVersions
	return pinned.WithSupports(own.Supports), nil
}
