package check

import (
	"slices"

	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/internal/kube/kubeapi"
)

func findInvalid(v *clusterView) (findings []Finding) {
	for i, o := range v.objects {
		faults := v.applicableFaults(i)
		if err := v.unreadable[o]; err != nil && len(faults) == 0 && v.verdicts[i].NotValidated == "" {
			faults = []validate.Fault{{Problem: err.Error(), Fix: "correct it"}}
		}
		for _, fault := range faults {
			findings = append(findings, Finding{Object: o.ID(), Source: o.Source, Message: v.masker.Text(fault.String()), Fix: fault.Fix})
		}
	}
	return findings
}

// applicableFaults returns the faults of objects[i] that hold in the cluster's version of Kubernetes. A version newer
// than the table may have fields that the table lacks.
func (v *clusterView) applicableFaults(i int) []validate.Fault {
	return slices.DeleteFunc(slices.Clone(v.verdicts[i].Faults), func(fault validate.Fault) bool {
		return !fault.In.Has(v.minor) || fault.MayBeNew && v.minor > kubeapi.Newest
	})
}
