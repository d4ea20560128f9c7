package release

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// Target is a release on one cluster.
type Target struct {
	Prepared *Prepared
	render.Environment
}

// UnusedValues returns, for each target, the values that the user gave and that nothing reads: not there, nor on any
// profile, on an upgrade, or where every API is served that the chart asks for. A value in a file or a flag that
// several targets share is unused only if it is so for all. Waivers name a value as Value/PATH.
//
// It takes one render for each target that can differ, and a few more where that leaves a value unread.
func UnusedValues(ctx context.Context, targets []Target) ([][]render.UnusedValue, error) {
	var t tracer
	reads, err := parallel.Map(targets, func(target Target) (*render.Reads, error) { return t.traceAllVariants(ctx, target) })
	if err != nil {
		return nil, err
	}
	// Cases with one trace have the same findings.
	found := map[*render.Reads][]render.UnusedValue{}
	distinct := slices.DeleteFunc(slices.Clone(reads), func(r *render.Reads) bool {
		_, seen := found[r]
		found[r] = nil
		return r == nil || seen
	})
	for _, r := range distinct {
		found[r] = r.Unused(distinct...)
	}
	unused := make([][]render.UnusedValue, len(targets))
	for i, target := range targets {
		unused[i] = slices.DeleteFunc(slices.Clone(found[reads[i]]), func(value render.UnusedValue) bool {
			return slices.ContainsFunc(target.Prepared.Spec.Waive, func(waiver Waiver) bool { return WaivesValue(waiver, value) })
		})
	}
	return unused, nil
}

// ValueID is what stands for a value where findings and waivers name an object.
func ValueID(value render.UnusedValue) manifest.ID {
	return manifest.ID{Kind: "Value", Name: value.Path}
}

// WaivesValue reports whether a waiver accepts that a value is unused.
func WaivesValue(waiver Waiver, value render.UnusedValue) bool {
	return slices.Contains(waiver.Rules, check.UnusedValueRule) && waiver.Target.Matches(ValueID(value))
}

// tracer traces once the renders that cannot differ.
type tracer struct {
	traces, mergedTraces parallel.Once[traceKey, *render.Reads]
}

type traceKey struct {
	prepared *Prepared
	// cluster is all that the release can tell of where it runs.
	cluster string
}

func (t *tracer) key(ctx context.Context, p *Prepared, in render.Input) traceKey {
	cluster := fmt.Sprintln(in.KubeVersion, in.Live, in.APIVersions, in.Release.Upgrade)
	if render.Needs(in.Chart, in.Values) > topology.NeedNothing {
		computed, err := render.ComputedDigest(ctx, in)
		cluster += fmt.Sprint(computed, err)
	}
	return traceKey{p, cluster}
}

// traceAllVariants returns nil for a release that is given no values.
func (t *tracer) traceAllVariants(ctx context.Context, target Target) (*render.Reads, error) {
	p := target.Prepared
	in, _, err := p.renderInput(ctx, target.Environment)
	if err != nil || in.Values.IsEmpty() {
		return nil, err
	}
	in.Release = render.ReleaseInfo{}
	trace := func(in render.Input) (*render.Reads, error) {
		return t.traces.Do(t.key(ctx, p, in), func() (*render.Reads, error) { return render.Trace(ctx, in) })
	}
	return t.mergedTraces.Do(t.key(ctx, p, in), func() (*render.Reads, error) {
		reads, err := trace(in)
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", p.Spec.Name, err)
		}
		for _, other := range renderVariants(in, reads.AskedAPIs) {
			if len(reads.Unused()) == 0 {
				break
			}
			// What a chart has read before it refuses to render there counts all the same.
			if more, _ := trace(other); more != nil {
				reads = reads.With(more)
			}
		}
		return reads, context.Cause(ctx)
	})
}

// renderVariants lists the other circumstances in which a chart may read more of the same values.
func renderVariants(in render.Input, askedAPIs []string) []render.Input {
	upgrade := in
	upgrade.Release = render.ReleaseInfo{Revision: 2, Upgrade: true}
	others := []render.Input{upgrade}
	if slices.ContainsFunc(askedAPIs, func(api string) bool { return !slices.Contains(in.APIVersions, api) }) {
		served := in
		served.APIVersions = slices.Concat(in.APIVersions, askedAPIs)
		others = append(others, served)
	}
	if render.Needs(in.Chart, in.Values) == topology.NeedNothing {
		return others
	}
	for _, profile := range topology.Profiles() {
		if facts, err := topology.Load(profile, in.KubeVersion); err == nil {
			in.Facts = facts
			others = append(others, in)
		}
	}
	return others
}

// unusedValues are those of a release that is being applied.
type unusedValues struct {
	// paths has all of them, and warnings those that no earlier apply has met.
	paths, warnings []string
}

// maxUnusedWarnings keeps a file that was written for another chart from burying all else.
const maxUnusedWarnings = 10

// findUnused looks for unused values, unless the chart and the values are those that were last applied.
func (r renderer) findUnused(ctx context.Context, rendered rendering, revision Revision) unusedValues {
	known := r.saved.Inputs.Unused
	if rendered.details().digest() == r.saved.Inputs.Values && revision.chartVersion() == r.saved.current().chartVersion() {
		return unusedValues{paths: known}
	}
	target := Target{Prepared: r.prepared, Environment: rendered.env}
	target.Lookup = r.lookups.read // An object that only these renders look up is not an input of the release.

	found, _ := UnusedValues(ctx, []Target{target}) // This is only advice, and the real render has worked.

	var unused unusedValues
	for _, value := range slices.Concat(found...) {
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
