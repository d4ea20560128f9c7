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

// validate refuses an invalid object that has had no dry run, before anything is written. A dry run of each would double
// the time of a first install, so they are judged here, and only suspects go to the apiserver.
func (p proposer) validate(ctx context.Context, plan *apply.Plan) error {
	objects := plan.Unjudged()
	if len(objects) == 0 {
		return nil
	}
	// A CRD that the plan leaves alone may not be the one on the cluster.
	var crds []*manifest.Object
	for _, change := range plan.Changes() {
		if change.After != nil {
			crds = append(crds, change.After)
		}
	}
	crds = slices.Concat(crds, objects, p.applier.Ahead)
	validator := validate.New(slices.Concat(crds, check.ClusterCRDs(ctx, p.Cluster, p.api, crds)))
	verdicts, err := parallel.Map(objects, func(o *manifest.Object) (validate.Verdict, error) { return validator.Judge(o), nil })
	if err != nil {
		return err
	}

	waived, suspects := p.prepared.Spec.checkOptions().Waived(objects), map[*manifest.Object]error{}
	for i, o := range objects {
		fault := validationError(verdicts[i], kubeapi.Minor(p.api.Version))
		if (fault != nil || verdicts[i].Unjudged != "") && !waived(o.ID(), check.InvalidRule) {
			suspects[o] = fault
		}
	}
	return p.applier.Confirm(ctx, plan, suspects)
}

// validationError is nil where the only faults are unknown fields, which the write drops with a warning. Beside another fault
// they are named, since a misspelt field is often why a required one is missing.
func validationError(verdict validate.Verdict, minor int) error {
	var (
		faults  []string
		refused bool
	)
	for _, fault := range verdict.Faults {
		if fault.In.Has(minor) {
			faults, refused = append(faults, fault.String()+" ("+fault.Fix+")"), refused || !fault.Unknown
		}
	}
	if !refused {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}
