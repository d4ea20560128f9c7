package release

import (
	"context"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/manifest"
)

// Drift is how one object differs from what was last applied.
type Drift struct {
	Object  manifest.ID `json:"object"`
	Missing bool        `json:"missing,omitempty"`
	// Fields has the paths that differ, and Managers has the field managers that changed them. Kubernetes does not
	// record who has removed a field or deleted an object.
	Fields   []string `json:"fields,omitempty"`
	Managers []string `json:"managers,omitempty"`
}

// Drift says what has changed in each object of [Status.Drifted], and who did it. It needs no chart, and writes nothing.
func (r *Runner) Drift(ctx context.Context, namespace, name string) ([]Drift, error) {
	run, err := r.startRun(ctx, namespace, name, false)
	if err != nil {
		return nil, err
	}
	applied, err := run.lastApplied(ctx)
	if applied == nil {
		return nil, err
	}
	options := run.planOptions(run.saved.record, Spec{NoHooks: true})
	options.Preview = true
	plan, survey, err := run.surveyAndPlan(ctx, applied, options)
	if err != nil {
		return nil, err
	}

	var drifts []Drift
	drifted, masker := survey.Drifted(), run.secrets.Masker()
	for _, change := range plan.Changes() {
		if !slices.Contains(drifted, change.ID) {
			continue
		}
		drift := Drift{Object: change.ID, Missing: change.Action == apply.Create, Managers: change.Managers}
		if before, after := change.Shown(); before != nil && after != nil {
			for _, field := range diff.Fields(before, after, masker) {
				drift.Fields = append(drift.Fields, field.Path)
			}
		}
		drifts = append(drifts, drift)
	}
	return drifts, nil
}
