package main

import (
	"context"
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// traceValues finds out which of the user's values the release reads.
//
// Usually a render reads them all, and then that is also true of every other case that shares the render. Otherwise each
// case is traced on its own, because it may read the remaining values on an upgrade or with another topology.
func (c *releaseChecker) traceValues(r *matrix.Release) error {
	ctx := c.cmd.Context()
	remaining, err := parallel.Map(r.Renders, func(rendered matrix.Rendered) ([]matrix.Case, error) {
		untraced := rendered.Cases
		allUsed, err := c.allValuesUsed.Do(rendered.Output, func() (bool, error) {
			untraced = rendered.Cases[1:]
			return c.values.trace(ctx, r.Prepared, rendered.Cases[:1])
		})
		if err != nil || allUsed {
			return nil, err
		}
		return untraced, nil
	})
	if err != nil {
		return err
	}
	_, err = c.values.trace(ctx, r.Prepared, slices.Concat(remaining...))
	return err
}

// unusedValueFinder collects what all releases and environments do with the user's values. Several of them can share a
// file of values, and a value is unused only if none of them reads it.
type unusedValueFinder struct {
	waivers []check.Waiver

	mutex  sync.Mutex
	used   map[render.ValuePlace]bool
	unread []unreadValue
}

// unreadValue is a value that one release does not read in one case.
type unreadValue struct {
	render.UnusedValue

	release, caseName string
}

// trace records what a release reads in the cases. allUsed means that each value is read by the case's own render, or
// is already known to be used.
func (f *unusedValueFinder) trace(ctx context.Context, prepared *release.Prepared, cases []matrix.Case) (allUsed bool, err error) {
	cases = slices.DeleteFunc(slices.Clone(cases), func(on matrix.Case) bool { return f.knowsAllAsUsed(ctx, prepared, on) })
	targets := make([]release.Target, len(cases))
	for i, on := range cases {
		targets[i] = release.Target{Prepared: prepared, Environment: on.Environment}
	}
	usages, err := release.TraceValues(ctx, targets)
	if err != nil {
		return false, err
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.used == nil {
		f.used = map[render.ValuePlace]bool{}
	}
	allUsed = true
	for i, usage := range usages {
		allUsed = allUsed && usage.AllRead
		for _, place := range usage.Used() {
			f.used[place] = true
		}
		for _, value := range usage.Unused {
			f.unread = append(f.unread, unreadValue{value, prepared.Spec.Name, cases[i].Name})
		}
	}
	return allUsed, nil
}

// knowsAllAsUsed reports whether earlier traces have found a use for every value that a case is given. Tracing that case
// would cost a render and could not change the findings. That is so for most environments after the first.
func (f *unusedValueFinder) knowsAllAsUsed(ctx context.Context, prepared *release.Prepared, on matrix.Case) bool {
	if len(prepared.Spec.ValuesFrom) > 0 { // Only a render resolves those values.
		return false
	}
	given, err := render.GivenValues(ctx, on.ValuesInput(prepared))
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return err == nil && !slices.ContainsFunc(given, func(place render.ValuePlace) bool { return !f.used[place] })
}

// addFindings reports the unused values. Call it after all releases have been traced.
func (f *unusedValueFinder) addFindings(report *check.Report) {
	for _, value := range f.unread {
		isWaived := slices.ContainsFunc(f.waivers, func(w check.Waiver) bool { return release.WaivesValue(w, value.UnusedValue) })
		if isWaived || f.used[value.Place()] {
			continue
		}
		finding := check.Finding{Rule: check.UnusedValueRule, Object: release.ValueID(value.UnusedValue), Message: value.Message(), Fix: value.Fix()}
		report.Add(value.release, value.caseName, []check.Finding{finding})
	}
}
