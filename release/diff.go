package release

import (
	"context"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/diff"
	"github.com/topoform/topoform/manifest"
)

// Difference is what would happen to one object, field by field, with secrets masked.
type Difference = diff.Entry

// Preview is the plan that Apply would execute.
type Preview struct {
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Changes   []Difference `json:"changes"`
	// Approximate is set where the caller may not make dry runs, so that objects were compared locally.
	Approximate bool `json:"approximate"`
}

// Diff plans an apply, and writes nothing.
func (r *Runner) Diff(ctx context.Context, prepared *Prepared, options ApplyOptions) (*Preview, error) {
	spec := prepared.Spec
	run, err := r.open(ctx, spec.Namespace, spec.Name, false)
	if err != nil {
		return nil, err
	}
	p, err := run.propose(ctx, prepared, options, true)
	if err != nil {
		return nil, err
	}
	preview := &Preview{Name: spec.Name, Namespace: spec.Namespace, Changes: []Difference{}, Approximate: p.approximate}
	p.showWarnings()
	if p.plan == nil {
		return preview, nil
	}
	for _, warning := range p.plan.Warnings() {
		run.warn(warning.String())
	}

	changes := p.plan.Changes()
	if p.plan.Approximate() {
		preview.Approximate = true
		p.compareWithLastApplied(ctx, changes)
	}
	masker := run.applier.Masker()
	for _, change := range changes {
		before, after := change.Shown()
		difference := Difference{Action: string(change.Action), Object: change.ID, Note: masker.Text(change.Note)}
		if after != nil {
			difference.Fields = diff.Fields(before, after, masker)
		}
		preview.Changes = append(preview.Changes, difference)
	}
	return preview, nil
}

// compareWithLastApplied shows an object that has not drifted against what was last applied. Both sides
// then lack the apiserver's defaults and normal forms, which a local merge would show as changes.
func (p *proposal) compareWithLastApplied(ctx context.Context, changes []apply.Change) {
	current := p.saved.current()
	if current == nil || current.State != Deployed {
		return
	}
	stored, err := p.store.getRevision(ctx, current.Number)
	if err != nil {
		return
	}
	objects, crds, _ := stored.objects()
	p.applier.Hide(objects)
	survey, _ := p.survey()
	last, wanted, drifted := byID(slices.Concat(objects, crds)), byID(p.desired.Objects()), survey.Drifted()
	for i, change := range changes {
		if change.Action == apply.Update && last[change.ID] != nil && !slices.Contains(drifted, change.ID) {
			changes[i].Before, changes[i].After = last[change.ID], wanted[change.ID]
		}
	}
}

func byID(objects []*manifest.Object) map[manifest.ID]*manifest.Object {
	index := make(map[manifest.ID]*manifest.Object, len(objects))
	for _, object := range objects {
		if !object.IsHook() {
			index[object.ID()] = object
		}
	}
	return index
}
