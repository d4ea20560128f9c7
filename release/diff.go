package release

import (
	"cmp"
	"context"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
)

// Difference is what would happen to one object, field by field, with secrets masked. Its fields include Action (such
// as "create"), Object, Note, and Fields, which lists each changed field by its Path.
type Difference = diff.Entry

// Preview is the plan that Apply would execute.
type Preview struct {
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Changes   []Difference `json:"changes"`
	// Effects are the consequences of the changes, the most serious first.
	Effects []Effect `json:"effects"`
	// Unchecked says what could not be found out about new pods, and why.
	Unchecked []string `json:"unchecked,omitempty"`
	// Approximate is set if the caller may not make dry runs, so that objects were compared locally.
	Approximate bool `json:"approximate"`
	// Needs lists the consent that the user would have to give for the kept objects in Changes to be deleted.
	Needs []apply.Consent `json:"needs,omitempty"`
	// Writes holds the objects that the plan creates or changes, unmasked. Pass them as [ApplyOptions.Ahead] to the
	// diff of a release that depends on this one.
	Writes []*manifest.Object `json:"-"`
}

// Refusal returns a [RefusedError] if an apply would be refused for one of the effects.
func (p *Preview) Refusal() error {
	if problems := blockingErrors(p.Effects); problems != nil {
		return &RefusedError{Problems: problems, preview: true}
	}
	return nil
}

// Diff plans an apply, and writes nothing. Pods that admission would reject are not an error here: see
// [Preview.Refusal].
func (r *Runner) Diff(ctx context.Context, prepared *Prepared, options ApplyOptions) (*Preview, error) {
	spec := prepared.Spec
	ctx, cancel := withTimeout(ctx, spec.Deadline())
	defer cancel()
	run, err := r.startRun(ctx, spec.Namespace, spec.Name, false)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	proposer := run.newProposer(prepared, options, true)
	proposed, err := proposer.propose(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	proposer.showWarnings(proposed)
	preview := run.buildPreview(ctx, proposed)
	pods := proposed.pods
	if len(preview.Effects)+len(pods.effects) > 0 {
		preview.Effects = append([]Effect{}, effect.Sorted(withoutWaived(preview.Effects, nil, spec.checkOptions()), pods.effects)...)
	}
	for _, note := range pods.unchecked {
		preview.Unchecked = append(preview.Unchecked, run.maskNote(note))
	}
	return preview, context.Cause(ctx)
}

// buildPreview describes a proposal. It also serves rollbacks, so of the rendering it uses only the desired objects,
// and the facts if there are any.
func (r *run) buildPreview(ctx context.Context, proposed proposal) *Preview {
	preview := &Preview{Name: r.store.Name, Namespace: r.store.Namespace, Changes: []Difference{}, Effects: []Effect{}, Approximate: proposed.approximate}
	if proposed.plan == nil {
		return preview
	}
	for _, warning := range proposed.plan.Warnings() {
		r.warn(warning.String())
	}

	changes := slices.Concat(proposed.plan.Changes(), proposed.recordChanges)
	if proposed.plan.Approximate() {
		preview.Approximate = true
		changes = r.compareWithLastApplied(ctx, proposed, changes)
	}
	effects := effect.OnPods(r.effectInput(proposed, changes))
	preview.Effects = append(preview.Effects, r.visibleEffects(effects, proposed.rendered.desired, check.Options{})...)
	masker, desired := r.secrets.Masker(), byID(proposed.rendered.desired.Objects())
	for _, change := range changes {
		before, after := change.Shown()
		difference := Difference{Action: string(change.Action), Object: change.ID, Note: r.maskNote(change.Note), Deferred: r.maskNote(change.Deferred)}
		if after != nil {
			difference.Fields = diff.Fields(before, after, masker)
		}
		preview.Changes = append(preview.Changes, difference)
		if change.Needs != (apply.Consent{}) {
			preview.Needs = append(preview.Needs, change.Needs)
		}
		if slices.Contains([]apply.Action{apply.Create, apply.Update, apply.Replace}, change.Action) && desired[change.ID] != nil {
			preview.Writes = append(preview.Writes, desired[change.ID])
		}
	}
	return preview
}

// compareWithLastApplied is for a diff without dry runs. It compares each object that has not drifted with what was
// last applied, and not with the live object. Both sides then lack the apiserver's defaults and normalization, which
// would otherwise show up as changes.
func (r *run) compareWithLastApplied(ctx context.Context, proposed proposal, changes []apply.Change) []apply.Change {
	if r.saved.current().State != Deployed || !r.saved.current().Stored {
		return changes
	}
	applied, _ := r.lastApplied(ctx)
	if applied == nil {
		return changes
	}
	last, wanted, drifted := byID(applied.Objects()), byID(proposed.rendered.desired.Objects()), proposed.survey.Drifted()
	changes = slices.Clone(changes)
	for i, change := range changes {
		if change.Action == apply.Update && last[change.ID] != nil && !slices.Contains(drifted, change.ID) {
			changes[i].Before, changes[i].After = last[change.ID], wanted[change.ID]
		}
	}
	return changes
}

func byID(objects []*manifest.Object) map[manifest.ID]*manifest.Object {
	index := make(map[manifest.ID]*manifest.Object, len(objects))
	for _, object := range objects {
		index[object.ID()] = object
	}
	return index
}
