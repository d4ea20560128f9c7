package release

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// Target is a release together with the cluster that it is rendered for.
type Target struct {
	Prepared *Prepared
	render.Environment
}

// ValueUsage says what a release does with the user's values on one cluster.
type ValueUsage struct {
	// Unused are the values that nothing reads, and that the release does not waive. Another target that shares their
	// file or flag may still read them.
	Unused []render.UnusedValue
	// Used lists where the values that are read were written. Targets that render the same share one list.
	Used func() []render.ValuePlace
	// AllRead is set if the target's own render reads every value, so that no variant of it had to be traced.
	AllRead bool
}

// TraceValues finds out, for each target, which of the user's values the chart reads. A value counts as read if the
// chart reads it on that target, on an upgrade, on any profile, or on a cluster that serves every API that the chart
// asks about. A waiver names a value as Value/PATH.
//
// It takes one render for each target that can differ from the others, and a few more if that leaves a value unread.
func TraceValues(ctx context.Context, targets []Target) ([]ValueUsage, error) {
	var t tracer
	return parallel.Map(targets, func(target Target) (ValueUsage, error) { return t.findUsage(ctx, target) })
}

// ValueID returns the ID that stands for a value in findings and waivers, which otherwise name objects.
func ValueID(value render.UnusedValue) manifest.ID {
	return manifest.ID{Kind: "Value", Name: value.Path}
}

// WaivesValue reports whether a waiver accepts that a value is unused.
func WaivesValue(waiver Waiver, value render.UnusedValue) bool {
	return slices.Contains(waiver.Rules, check.UnusedValueRule) && waiver.Target.Matches(ValueID(value))
}

// tracer traces renders, and shares the result between renders that cannot differ.
type tracer struct {
	traces parallel.Once[traceKey, *render.Reads]
	usages parallel.Once[traceKey, ValueUsage]
}

// traceKey is equal for two renders that cannot differ.
type traceKey struct {
	prepared *Prepared
	// cluster encodes everything that the release can see of its cluster.
	cluster string
}

func newTraceKey(ctx context.Context, p *Prepared, in render.Input) traceKey {
	cluster := fmt.Sprintln(in.KubeVersion, in.Live, in.APIVersions, in.Release.Upgrade)
	if render.Needs(in.Chart, in.Values) > topology.NeedNothing {
		computed, err := render.ComputedDigest(ctx, in)
		cluster += fmt.Sprint(computed, err)
	}
	return traceKey{p, cluster}
}

func (t *tracer) trace(ctx context.Context, key traceKey, in render.Input) (*render.Reads, error) {
	return t.traces.Do(key, func() (*render.Reads, error) { return render.Trace(ctx, in) })
}

func (t *tracer) findUsage(ctx context.Context, target Target) (ValueUsage, error) {
	p := target.Prepared
	in, _, err := p.renderInput(ctx, target.Environment)
	if err != nil {
		return ValueUsage{}, err
	}
	if in.Values.IsEmpty() {
		return ValueUsage{Used: func() []render.ValuePlace { return nil }, AllRead: true}, nil
	}
	in.Release = render.ReleaseInfo{}
	key := newTraceKey(ctx, p, in)
	return t.usages.Do(key, func() (ValueUsage, error) { return t.traceWithVariants(ctx, key, in) })
}

// traceWithVariants traces a render, and then its variants for as long as some value is still unread.
func (t *tracer) traceWithVariants(ctx context.Context, key traceKey, in render.Input) (ValueUsage, error) {
	spec := key.prepared.Spec
	reads, err := t.trace(ctx, key, in)
	if err != nil {
		return ValueUsage{}, fmt.Errorf("release %s: %w", spec.Name, err)
	}
	unused := reads.Unused()
	allRead := len(unused) == 0
	for _, variant := range renderVariants(in, reads.AskedAPIs) {
		if len(unused) == 0 {
			break
		}
		// A chart may refuse to render a variant. What it has read until then still counts.
		if more, _ := t.trace(ctx, newTraceKey(ctx, key.prepared, variant), variant); more != nil {
			reads = reads.With(more)
			unused = reads.Unused()
		}
	}
	unused = slices.DeleteFunc(unused, func(value render.UnusedValue) bool {
		return slices.ContainsFunc(spec.Waive, func(waiver Waiver) bool { return WaivesValue(waiver, value) })
	})
	return ValueUsage{Unused: unused, Used: sync.OnceValue(reads.Used), AllRead: allRead}, context.Cause(ctx)
}

// renderVariants lists the other circumstances in which a chart may read more of the same values: an upgrade, a cluster
// that serves every API that the chart asked about, and each profile.
func renderVariants(in render.Input, askedAPIs []string) []render.Input {
	upgrade := in
	upgrade.Release = render.ReleaseInfo{Revision: 2, Upgrade: true}
	variants := []render.Input{upgrade}
	if slices.ContainsFunc(askedAPIs, func(api string) bool { return !slices.Contains(in.APIVersions, api) }) {
		served := in
		served.APIVersions = slices.Concat(in.APIVersions, askedAPIs)
		variants = append(variants, served)
	}
	if render.Needs(in.Chart, in.Values) == topology.NeedNothing {
		return variants
	}
	for _, profile := range topology.Profiles() {
		if facts, err := topology.Load(profile, in.KubeVersion); err == nil {
			in.Facts = facts
			variants = append(variants, in)
		}
	}
	return variants
}

// unusedValues are the unused values of a release that is being applied.
type unusedValues struct {
	// paths lists all of them. warnings covers only those that no earlier apply has reported.
	paths, warnings []string
}

// maxUnusedWarnings keeps a values file that was written for another chart from flooding the output.
const maxUnusedWarnings = 10

// findUnused looks for unused values, unless the chart and the values are those that were last applied.
func (r renderer) findUnused(ctx context.Context, rendered rendering, revision Revision) unusedValues {
	known := r.saved.Inputs.Unused
	if rendered.details().digest() == r.saved.Inputs.Values && revision.chartVersion() == r.saved.current().chartVersion() {
		return unusedValues{paths: known}
	}
	target := Target{Prepared: r.prepared, Environment: rendered.env}
	target.Lookup = r.lookups.read // An object that only these renders look up is not an input of the release.

	usage, _ := new(tracer).findUsage(ctx, target) // This is only advice, and the real render has worked.

	var unused unusedValues
	for _, value := range usage.Unused {
		unused.paths = append(unused.paths, value.Path)
		if !slices.Contains(known, value.Path) {
			unused.warnings = append(unused.warnings, fmt.Sprintf("%s (%s); %s", value.Message(), check.UnusedValueRule, value.Fix()))
		}
	}
	if more := len(unused.warnings) - maxUnusedWarnings; more > 1 {
		unused.warnings = append(unused.warnings[:maxUnusedWarnings], fmt.Sprintf("nothing reads %d more values; topoform check lists them", more))
	}
	return unused
}
