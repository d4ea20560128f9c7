package adapt

import (
	"cmp"
	"context"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// trial is one value that is tried, and what came of it.
type trial struct {
	value
	// changes has the value's own, and those without which it may do nothing.
	changes []change

	// view is nil if the chart refused.
	view *view
	// moved lists the workloads on which it had the effect that was looked for.
	moved []manifest.ID
	// replaces is set if it renamed or replaced any workload.
	replaces bool
}

func setTo(v value, to any, with ...change) trial {
	return trial{value: v, changes: append([]change{{v.key, to}}, with...)}
}

func (t *trial) moves(id manifest.ID) bool { return slices.Contains(t.moved, id) }

// movesOnly reports whether there is a trial, and it leaves all other workloads as they are.
func (t *trial) movesOnly(workloads []*workload.Workload) bool {
	return t != nil && !t.replaces && !slices.ContainsFunc(t.moved, func(id manifest.ID) bool {
		return !slices.ContainsFunc(workloads, func(w *workload.Workload) bool { return w.ID() == id })
	})
}

type trials []trial

// narrowest returns the trial that moved a workload and did the least besides, or nil.
func (ts trials) narrowest(id manifest.ID) (best *trial) {
	for i := range ts {
		if t := &ts[i]; t.moves(id) && (best == nil || t.compare(best) < 0) {
			best = t
		}
	}
	return best
}

func (t *trial) compare(other *trial) int {
	switch {
	case t.replaces == other.replaces:
		return cmp.Compare(len(t.moved), len(other.moved))
	case t.replaces:
		return 1
	}
	return -1
}

// name returns the key of the narrowest trial, or "".
func (ts trials) name(id manifest.ID) string {
	if t := ts.narrowest(id); t != nil {
		return t.path()
	}
	return ""
}

// refused returns the first trial that the chart would not render, or nil.
func (ts trials) refused() *trial {
	if i := slices.IndexFunc(ts, func(t trial) bool { return t.view == nil }); i >= 0 {
		return &ts[i]
	}
	return nil
}

// search looks for the values that have an effect on some workloads.
type search struct {
	// from is the experiment that trials add to.
	from   *view
	wanted []*workload.Workload
	// effect reports whether a trial has had it on a workload, which is as from has it.
	effect func(w *workload.Workload, after *view) bool
}

// run returns the candidates that moved a wanted workload, and those that the chart refused. Most do neither, so they
// are tried together, and a group is split only if something came of it.
func (l *lab) run(ctx context.Context, s search, candidates trials) trials {
	const worthGrouping = 4
	if len(s.wanted) == 0 || len(candidates) == 0 || ctx.Err() != nil {
		return nil
	}
	size := 1
	if len(candidates) == 1 || len(candidates) >= worthGrouping {
		t := l.together(ctx, s, candidates)
		matters := t.view == nil || slices.ContainsFunc(s.wanted, func(w *workload.Workload) bool { return t.moves(w.ID()) })
		switch {
		case len(candidates) == 1 && matters:
			return trials{t}
		case len(candidates) == 1 || !matters && !t.replaces:
			return nil
		case len(t.moved)*worthGrouping < len(candidates): // Otherwise halving would take more renders than it saves.
			size = (len(candidates) + 1) / 2
		}
	}
	found, _ := parallel.Map(slices.Collect(slices.Chunk(candidates, size)), func(group trials) (trials, error) {
		return l.run(ctx, s, group), nil
	})
	return slices.Concat(found...)
}

// together returns the first candidate, with what came of them all.
func (l *lab) together(ctx context.Context, s search, candidates trials) trial {
	t, changes := candidates[0], slices.Clone(s.from.changes)
	for _, candidate := range candidates {
		changes = append(changes, candidate.changes...)
	}
	if t.view, _ = l.try(ctx, changes); t.view == nil {
		return t
	}
	t.replaces = t.view.replaces(s.from)
	for _, w := range s.from.replicated() {
		if s.effect(w, t.view) {
			t.moved = append(t.moved, w.ID())
		}
	}
	return t
}

// candidates returns a trial for each value that pick has one for.
func (l *lab) candidates(pick func(value) (trial, bool)) (all trials) {
	for _, v := range l.values {
		if t, picked := pick(v); picked {
			all = append(all, t)
		}
	}
	return all
}

// unmoved lists the workloads that no trial has moved.
func (ts trials) unmoved(workloads []*workload.Workload) []*workload.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *workload.Workload) bool { return ts.narrowest(w.ID()) != nil })
}
