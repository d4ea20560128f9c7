package release

import (
	"cmp"

	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// Offline returns what templates see when there is no cluster. The facts come from the release's topology or from the
// saved facts of its environment. If it has neither, they are those of a single node.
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
	// As on a live cluster, a pinned topology gives only the shape. APIs and support are the environment's.
	pinned, err := topology.Load(s.Topology, own.KubeVersion)
	if err != nil {
		return nil, err
	}
	pinned.APIVersions = own.APIVersions
	return pinned.WithSupports(own.Supports), nil
}
