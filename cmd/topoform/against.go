package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// runAgainst implements `diff --against`. It shows the changes from a baseline to the releases as `render` would print
// them. The baseline is either saved manifests, or the same releases rendered for another topology.
func runAgainst(cmd *cobra.Command, g *globals, s scope, against, format string) error {
	saved, err := readBaseline(cmd, against)
	if err != nil {
		return err
	}
	d := &offlineDiff{globals: g, scope: s, against: against, saved: saved, before: saved, recorded: sets.New[[3]string]()}
	for _, spec := range s.selected {
		if err := d.add(cmd.Context(), spec); err != nil {
			return err
		}
	}
	return d.print(cmd.OutOrStdout(), format)
}

// offlineDiff collects the two sides of `diff --against`.
type offlineDiff struct {
	globals *globals
	scope   scope
	against string
	// saved is nil if against is a topology.
	saved []*manifest.Object

	charts    matrix.Charts
	installed matrix.InstalledCRDs
	// recorded has the namespace, name and topology of each dependency that is in installed.
	recorded sets.Set[[3]string]

	before, after []*manifest.Object
	effects       []effect.Effect
	secrets       []string
}

// add renders one release, and its baseline if that is a topology.
func (d *offlineDiff) add(ctx context.Context, spec release.Spec) error {
	prepared, err := d.charts.Prepare(ctx, spec)
	if err != nil {
		return err
	}
	current, err := d.render(ctx, prepared)
	if err != nil {
		return err
	}
	var before, after []*manifest.Object
	if d.saved == nil {
		other := *prepared
		other.Spec.Topology = d.against
		baseline, err := d.render(ctx, &other)
		if err != nil {
			return err
		}
		before, after = baseline.Objects, current.Objects
		d.before = append(d.before, before...)
	} else {
		after, err = alignWithSaved(current, d.saved, spec.Namespace)
		if err != nil {
			return err
		}
		before = d.saved
		if len(d.scope.selected) > 1 {
			// Saved manifests do not say which release an object belongs to, so a removed object has no effects.
			afterIDs := objectIDs(after)
			before = slices.DeleteFunc(slices.Clone(before), func(o *manifest.Object) bool { return !afterIDs.Has(o.ID()) })
		}
	}
	d.after = append(d.after, after...)
	d.secrets = append(d.secrets, current.Output.Secrets...)
	d.effects = append(d.effects, prepared.Spec.Effects(before, after, current.Cases[0].Facts)...)
	return nil
}

// render renders a release with fixed generated values, and with the CRDs that its dependencies have on the same topology.
func (d *offlineDiff) render(ctx context.Context, prepared *release.Prepared) (matrix.Rendered, error) {
	env, err := renderEnvironment(ctx, d.globals, prepared)
	if err != nil {
		return matrix.Rendered{}, err
	}
	spec := prepared.Spec
	dependencies := matrix.Dependencies(spec, d.scope.all())
	for _, dependency := range dependencies {
		dependency.Topology = spec.Topology
		if err := d.recordCRDs(ctx, dependency); err != nil {
			return matrix.Rendered{}, err
		}
	}
	c := matrix.Case{Name: cmp.Or(spec.Topology, string(topology.SingleReplica)), Environment: env}
	return matrix.Render(ctx, prepared, d.installed.AddTo(c, dependencies))
}

// recordCRDs renders a dependency once for each topology. Its CRDs need no decrypted values.
func (d *offlineDiff) recordCRDs(ctx context.Context, dependency release.Spec) error {
	key := [3]string{dependency.Namespace, dependency.Name, dependency.Topology}
	if d.recorded.Has(key) {
		return nil
	}
	d.recorded.Insert(key)
	dependency.Redact = true
	prepared, err := d.charts.Prepare(ctx, dependency)
	if err != nil {
		return err
	}
	rendered, err := d.render(ctx, prepared)
	if err != nil {
		return err
	}
	return d.installed.Record(prepared, rendered.Cases[0].Name, rendered.Output)
}

func (d *offlineDiff) print(stdout io.Writer, format string) error {
	masker := mask.New(slices.Concat(d.before, d.after), d.secrets...)
	entries := diff.Objects(d.before, d.after, masker)
	effects := effect.Masked(effect.Sorted(d.effects), masker.Text)
	var err error
	if format == "json" {
		err = printJSON(stdout, withEffects(entries, effects))
	} else {
		report := diff.Report{Sections: []diff.Section{{Entries: entries}}, Footer: []string{diff.Summary(entries)}}
		for _, e := range effects {
			report.Effects = append(report.Effects, diff.Effect{Effect: e})
		}
		err = report.Print(stdout, diffStyle(stdout, format))
	}
	if err == nil && len(entries) > 0 {
		return errFindings
	}
	return err
}

// alignWithSaved removes two differences that depend only on how the saved manifests were produced. It adds the chart's
// crds/ if the saved manifests have any of those objects, and it names the release's namespace in an object only if the
// saved object does.
func alignWithSaved(rendered matrix.Rendered, saved []*manifest.Object, releaseNamespace string) ([]*manifest.Object, error) {
	crds, err := rendered.Output.CRDs()
	if err != nil {
		return nil, err
	}
	savedIDs := objectIDs(saved)
	objects := slices.Clone(rendered.Objects)
	if slices.ContainsFunc(crds, func(o *manifest.Object) bool { return savedIDs.Has(o.ID()) }) {
		objects = append(objects, crds...)
	}
	for i, o := range objects {
		respelled := o.ID()
		switch respelled.Namespace {
		case "":
			respelled.Namespace = releaseNamespace
		case releaseNamespace:
			respelled.Namespace = ""
		}
		if !savedIDs.Has(o.ID()) && savedIDs.Has(respelled) {
			objects[i] = o.Clone()
			objects[i].SetNamespace(respelled.Namespace)
		}
	}
	return objects, nil
}

func objectIDs(objects []*manifest.Object) sets.Set[manifest.ID] {
	ids := sets.New[manifest.ID]()
	for _, o := range objects {
		ids.Insert(o.ID())
	}
	return ids
}

// entryWithEffects is one object of the JSON output.
type entryWithEffects struct {
	diff.Entry

	Effects []effect.Effect `json:"effects,omitempty"`
}

// withEffects attaches each effect to the entry of its object. If that object has not changed, the effect goes to the
// entry of the object that causes it.
func withEffects(entries []diff.Entry, effects []effect.Effect) []entryWithEffects {
	all := make([]entryWithEffects, len(entries))
	indexOf := map[manifest.ID]int{}
	for i, entry := range entries {
		all[i].Entry = entry
		indexOf[entry.Object] = i
	}
	for _, e := range effects {
		i, found := indexOf[e.Object]
		if !found {
			i, found = indexOf[e.Cause]
		}
		if found {
			all[i].Effects = append(all[i].Effects, e)
		}
	}
	return all
}

// readBaseline returns the manifests that --against names, or nil if it names a topology.
func readBaseline(cmd *cobra.Command, against string) ([]*manifest.Object, error) {
	switch against {
	case release.ClusterTopology:
		return nil, nil
	case "-":
		return readManifests(cmd, against)
	}
	_, factsErr := topology.Load(against, "")
	if factsErr == nil {
		return nil, nil
	}
	if _, err := os.Stat(against); err != nil {
		return nil, fmt.Errorf("--against: %w", factsErr)
	}
	objects, err := readManifests(cmd, against)
	if err != nil {
		return nil, fmt.Errorf("--against takes manifests or facts, and this is neither:\n  as manifests, %w\n  as facts, %w", err, factsErr)
	}
	return objects, nil
}

// readManifests reads a file, or standard input if path is "-". Input without any object is an error, because that is
// what a failed command leaves in a pipe.
func readManifests(cmd *cobra.Command, path string) ([]*manifest.Object, error) {
	source := path
	if path == "-" {
		source = "standard input"
	}
	data, err := readFileOrStdin(cmd, path)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Parse(source, data)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no manifests", source)
	}
	return objects, err
}

func readFileOrStdin(cmd *cobra.Command, path string) ([]byte, error) {
	if path != "-" {
		return text.ReadFile(path)
	}
	data, err := io.ReadAll(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	return text.Decode(data)
}
