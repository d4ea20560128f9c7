package check

import (
	"fmt"

	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Gap is something that could not be checked, so the absence of findings says nothing about it.
type Gap struct {
	// Object is the zero ID for a gap that concerns all objects.
	Object manifest.ID
	// What is printed before the object, as in "the fields of", and Why is printed after it.
	What, Why string
}

// Gaps returns what the rules could not check for one cluster.
func (m *Manifests) Gaps(facts *topology.Facts) (gaps []Gap) {
	v := m.viewOn(facts)
	if v.minor < kubeapi.Oldest || v.minor > kubeapi.Newest {
		why := fmt.Sprintf("only those of 1.%d to 1.%d are known, and the nearest was used", kubeapi.Oldest, kubeapi.Newest)
		gaps = append(gaps, Gap{What: fmt.Sprintf("the exact fields of Kubernetes 1.%d", v.minor), Why: why})
	}
	for i, o := range m.objects {
		if why := m.verdicts[i].NotValidated; why != "" && !m.waived(o.ID(), InvalidRule) {
			gaps = append(gaps, Gap{o.ID(), "the fields of", why})
		}
		if m.unreadable[o] != nil {
			gaps = append(gaps, Gap{o.ID(), "the draining and scheduling of", "it is invalid"})
		}
	}
	for _, budget := range m.Budgets {
		if len(m.CoveredBy(budget)) == 0 && !budget.SetsBothLimits() {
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
