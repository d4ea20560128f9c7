package release

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// validate refuses invalid objects that the plan has not sent as a dry run. A dry run of every object would double the
// time of a first install. So they are validated locally, and only those that look invalid are sent to the apiserver.
func (p proposer) validate(ctx context.Context, plan *apply.Plan) error {
	objects := plan.NotValidated()
	if len(objects) == 0 {
		return nil
	}
	// Of the chart's CRDs, use only those that the plan writes. Any other may differ from the CRD on the cluster.
	var crds []*manifest.Object
	for _, change := range plan.Changes() {
		if change.After != nil {
			crds = append(crds, change.After)
		}
	}
	crds = slices.Concat(crds, objects, p.applier.Ahead)
	validator := validate.New(slices.Concat(crds, check.ClusterCRDs(ctx, p.Cluster, p.api, crds)))
	verdicts, err := parallel.Map(objects, func(o *manifest.Object) (validate.Verdict, error) { return validator.Validate(o), nil })
	if err != nil {
		return err
	}

	waived, suspects := p.prepared.Spec.checkOptions().Waived(objects), map[*manifest.Object]error{}
	for i, o := range objects {
		fault := validationError(verdicts[i], kubeapi.Minor(p.api.Version))
		if (fault != nil || verdicts[i].NotValidated != "") && !waived(o.ID(), check.InvalidRule) {
			suspects[o] = fault
		}
	}
	return p.applier.Confirm(ctx, plan, suspects)
}

// validationError joins the faults that apply to a minor version of Kubernetes. It returns nil if the only faults are
// unknown fields, which the write drops with a warning. Next to another fault they are listed, because a misspelt field
// is often the reason why a required one is missing.
func validationError(verdict validate.Verdict, minor int) error {
	var (
		faults  []string
		refused bool
	)
	for _, fault := range verdict.Faults {
		if fault.In.Has(minor) {
			faults = append(faults, fault.String()+" ("+fault.Fix+")")
			refused = refused || !fault.Unknown
		}
	}
	if !refused {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}
