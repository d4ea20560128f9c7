package adapt

import (
	"cmp"
	"context"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// trial is an experiment with one value, and its outcome.
type trial struct {
	value
	// changes has the change of the value itself, and then other changes without which it may do nothing.
	changes []change

	// result is nil if the chart failed to render.
	result *rendering
	// affected lists the workloads on which the trial had the effect that the search is for.
	affected []manifest.ID
	// replaces is set if it renamed or replaced any workload.
	replaces bool
}

func setTo(v value, to any, with ...change) trial {
	return trial{value: v, changes: append([]change{{v.key, to}}, with...)}
}

func (t *trial) affects(id manifest.ID) bool { return slices.Contains(t.affected, id) }

// affectsOnly reports whether t is not nil, replaces no workload, and affects none but the given ones.
func (t *trial) affectsOnly(workloads []*workload.Workload) bool {
	return t != nil && !t.replaces && !slices.ContainsFunc(t.affected, func(id manifest.ID) bool {
		return !slices.ContainsFunc(workloads, func(w *workload.Workload) bool { return w.ID() == id })
	})
}

type trials []trial

// mostSpecific returns the trial that affects a workload with the fewest side effects, or nil.
func (ts trials) mostSpecific(id manifest.ID) (best *trial) {
	for i := range ts {
		if t := &ts[i]; t.affects(id) && (best == nil || t.compare(best) < 0) {
			best = t
		}
	}
	return best
}

func (t *trial) compare(other *trial) int {
	switch {
	case t.replaces == other.replaces:
		return cmp.Compare(len(t.affected), len(other.affected))
	case t.replaces:
		return 1
	}
	return -1
}

// pathFor returns the path of the most specific trial's value, or "".
func (ts trials) pathFor(id manifest.ID) string {
	if t := ts.mostSpecific(id); t != nil {
		return t.path()
	}
	return ""
}

// firstRefused returns the first trial that failed to render, or nil.
func (ts trials) firstRefused() *trial {
	if i := slices.IndexFunc(ts, func(t trial) bool { return t.result == nil }); i >= 0 {
		return &ts[i]
	}
	return nil
}

// search looks for the values that have an effect on some workloads.
type search struct {
	// from is the rendering whose changes the trials add to.
	from   *rendering
	wanted []*workload.Workload
	// effect reports whether a trial had the effect on w, which is a workload of from.
	effect func(w *workload.Workload, after *rendering) bool
}

// runSearch returns the candidates that affect a wanted workload, and those that fail to render. Most do neither, so
// candidates are tried together, and a group is split only if it had some effect.
func (e *experimenter) runSearch(ctx context.Context, s search, candidates trials) trials {
	const worthGrouping = 4
	if len(s.wanted) == 0 || len(candidates) == 0 || ctx.Err() != nil {
		return nil
	}
	size := 1
	if len(candidates) == 1 || len(candidates) >= worthGrouping {
		t := e.tryTogether(ctx, s, candidates)
		matters := t.result == nil || slices.ContainsFunc(s.wanted, func(w *workload.Workload) bool { return t.affects(w.ID()) })
		switch {
		case len(candidates) == 1 && matters:
			return trials{t}
		case len(candidates) == 1 || !matters && !t.replaces:
			return nil
		case len(t.affected)*worthGrouping < len(candidates): // Otherwise halving would take more renders than it saves.
			size = (len(candidates) + 1) / 2
		}
	}
	found, _ := parallel.Map(slices.Collect(slices.Chunk(candidates, size)), func(group trials) (trials, error) {
		return e.runSearch(ctx, s, group), nil
	})
	return slices.Concat(found...)
}

// tryTogether renders with the changes of all the candidates, and returns the first candidate with the outcome.
func (e *experimenter) tryTogether(ctx context.Context, s search, candidates trials) trial {
	t, changes := candidates[0], slices.Clone(s.from.changes)
	for _, candidate := range candidates {
		changes = append(changes, candidate.changes...)
	}
	t.result, _ = e.renderWith(ctx, changes) // A failed render is an outcome, and not an error.
	if t.result == nil {
		return t
	}
	t.replaces = t.result.replacesWorkloadsOf(s.from)
	for _, w := range s.from.replicated() {
		if s.effect(w, t.result) {
			t.affected = append(t.affected, w.ID())
		}
	}
	return t
}

// candidates returns a trial for each value that pick accepts.
func (e *experimenter) candidates(pick func(value) (trial, bool)) (all trials) {
	for _, v := range e.values {
		if t, picked := pick(v); picked {
			all = append(all, t)
		}
	}
	return all
}

// unaffected lists the workloads that no trial affects.
func (ts trials) unaffected(workloads []*workload.Workload) []*workload.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *workload.Workload) bool { return ts.mostSpecific(w.ID()) != nil })
}
