package check

import (
	"fmt"

	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Gap is something that could not be judged, so that the lack of a finding says nothing about it.
type Gap struct {
	// Object is zero for a gap in all of them.
	Object manifest.ID
	// What goes before the object, as in "the fields of", and Why after it.
	What, Why string
}

// Gaps returns what the rules have had to pass over on one cluster.
func (m *Manifests) Gaps(facts *topology.Facts) (gaps []Gap) {
	s := m.on(facts)
	if s.minor < kubeapi.Oldest || s.minor > kubeapi.Newest {
		why := fmt.Sprintf("only those of 1.%d to 1.%d are known, and the nearest was used", kubeapi.Oldest, kubeapi.Newest)
		gaps = append(gaps, Gap{What: fmt.Sprintf("the exact fields of Kubernetes 1.%d", s.minor), Why: why})
	}
	for i, o := range m.objects {
		if why := m.verdicts[i].Unjudged; why != "" && !m.waived(o.ID(), InvalidRule) {
			gaps = append(gaps, Gap{o.ID(), "the fields of", why})
		}
		if m.unread[o] != nil {
			gaps = append(gaps, Gap{o.ID(), "the draining and scheduling of", "it is invalid"})
		}
	}
	for _, budget := range m.Budgets {
		if len(m.CoveredBy(budget)) == 0 && !budget.Contradictory() {
			gaps = append(gaps, Gap{budget.ID(), "what is allowed by", "it selects no running workload among these objects"})
		}
	}
	for _, w := range m.Workloads {
		if w.Unknown != "" && w.Replicas > 0 {
			gaps = append(gaps, Gap{w.ID(), "the pods of", w.Unknown})
		}
		for _, claim := range w.Claims() {
			if _, known := m.Shareable(w, claim); !known && w.Replicated() && w.MaxReplicas > 1 {
				gaps = append(gaps, Gap{w.ID(), "the sharing of a volume by", "the claim is not among these objects"})
			}
		}
	}
	return gaps
}
