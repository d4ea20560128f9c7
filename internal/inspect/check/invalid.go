package check

import (
	"slices"

	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/internal/kube/kubeapi"
)

func invalid(s *subject) (findings []Finding) {
	for i, o := range s.objects {
		faults := s.faults(i)
		if err := s.unread[o]; err != nil && len(faults) == 0 && s.verdicts[i].Unjudged == "" {
			faults = []validate.Fault{{Problem: err.Error(), Fix: "correct it"}}
		}
		for _, fault := range faults {
			findings = append(findings, Finding{Object: o.ID(), Source: o.Source, Message: s.masker.Text(fault.String()), Fix: fault.Fix})
		}
	}
	return findings
}

// faults returns those of one object at the subject's release.
func (s *subject) faults(i int) []validate.Fault {
	return slices.DeleteFunc(slices.Clone(s.verdicts[i].Faults), func(fault validate.Fault) bool {
		return !fault.In.Has(s.minor) || fault.MayBeNew && s.minor > kubeapi.Newest
	})
}
