package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// runAgainst is `diff --against`: what changes on the way from a topology, or from saved manifests, to
// the releases as `render` would print them.
func runAgainst(cmd *cobra.Command, g *globals, scope scope, against, format string) error {
	specs, pinned := scope.picked, &pinnedRenderer{cmd: cmd, g: g, all: scope.all()}
	before, err := savedManifests(cmd, against)
	if err != nil {
		return err
	}
	saved := before != nil
	var after []*manifest.Object
	var effects []effect.Effect
	var secrets []string
	for _, spec := range specs {
		prepared, err := release.Prepare(cmd.Context(), spec)
		if err != nil {
			return err
		}
		own, err := pinned.render(*prepared)
		if err != nil {
			return err
		}
		from, to := before, own.Objects
		if saved {
			to, err = own.Like(before, spec.Namespace)
		} else {
			var other matrix.Rendered
			prepared.Spec.Topology = against
			other, err = pinned.render(*prepared)
			from, before = other.Objects, append(before, other.Objects...)
		}
		if err != nil {
			return err
		}
		secrets = append(secrets, own.Output.Secrets...)
		if saved && len(specs) > 1 {
			from = sharedWith(from, to) // Whose the others were, the manifests do not say.
		}
		after, effects = append(after, to...), append(effects, prepared.Spec.Effects(from, to, own.Cases[0].Facts)...)
	}

	masker, stdout := mask.New(slices.Concat(before, after), secrets...), cmd.OutOrStdout()
	entries, effects := diff.Objects(before, after, masker), effect.Masked(effect.Sorted(effects), masker.Text)
	if format == "json" {
		err = printJSON(stdout, withEffects(entries, effects))
	} else {
		report := diff.Report{Sections: []diff.Section{{Entries: entries}}, Footer: []string{diff.Summary(entries)}}
		for _, found := range effects {
			report.Effects = append(report.Effects, diff.Effect{Effect: found})
		}
		err = report.Print(stdout, diffStyle(stdout, format))
	}
	if err == nil && len(entries) > 0 {
		return errFindings
	}
	return err
}

// sharedWith returns the objects that have a namesake among the others.
func sharedWith(objects, others []*manifest.Object) []*manifest.Object {
	ids := map[manifest.ID]bool{}
	for _, o := range others {
		ids[o.ID()] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return !ids[o.ID()] })
}

// entryWithEffects is an entry in JSON.
type entryWithEffects struct {
	diff.Entry

	Effects []effect.Effect `json:"effects,omitempty"`
}

// withEffects gives each effect to the entry of its object, or if that does not change, to the entry of its cause.
func withEffects(entries []diff.Entry, effects []effect.Effect) []entryWithEffects {
	all, index := make([]entryWithEffects, len(entries)), map[manifest.ID]int{}
	for i, entry := range entries {
		all[i].Entry, index[entry.Object] = entry, i
	}
	for _, found := range effects {
		i, changes := index[found.Object]
		if !changes {
			i, changes = index[found.Cause]
		}
		if changes {
			all[i].Effects = append(all[i].Effects, found)
		}
	}
	return all
}

// savedManifests returns nil if against is a topology: a profile, or a file of facts.
func savedManifests(cmd *cobra.Command, against string) ([]*manifest.Object, error) {
	if against == release.ClusterTopology {
		return nil, nil
	}
	if against != "-" {
		_, notFacts := topology.Load(against, "")
		if notFacts == nil {
			return nil, nil
		}
		if _, err := os.Stat(against); err != nil {
			return nil, fmt.Errorf("--against: %w", notFacts)
		}
		objects, err := readManifests(cmd, against)
		if err != nil {
			return nil, fmt.Errorf("--against takes manifests or facts, and this is neither:\n  as manifests, %w\n  as facts, %w", err, notFacts)
		}
		return objects, nil
	}
	return readManifests(cmd, against)
}

// readManifests reads a file, or standard input for "-". No object at all is an error, as that is what
// a failed command leaves in a pipe.
func readManifests(cmd *cobra.Command, path string) ([]*manifest.Object, error) {
	var (
		data []byte
		err  error
	)
	if path != "-" {
		data, err = text.ReadFile(path)
	} else if data, err = io.ReadAll(cmd.InOrStdin()); err == nil {
		path = "standard input"
		data, err = text.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Parse(path, data)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no manifests", path)
	}
	return objects, err
}

// pinnedRenderer renders releases with generated values pinned, each with the CRDs of those that it needs.
type pinnedRenderer struct {
	cmd *cobra.Command
	g   *globals
	all []release.Spec
	// crds holds what each needed release brings, by its namespace, name and topology.
	crds parallel.Once[[3]string, []*manifest.Object]
}

func (r *pinnedRenderer) render(prepared release.Prepared) (rendered matrix.Rendered, err error) {
	ctx, spec := r.cmd.Context(), prepared.Spec
	env, err := renderEnvironment(ctx, r.g, spec, prepared.Needs(), prepared.AskedFields()...)
	if err != nil {
		return rendered, err
	}
	for _, need := range release.WithNeeds(spec.Needed(r.all), r.all) {
		need.Topology, need.Redact = spec.Topology, true
		crds, err := r.crds.Do([3]string{need.Namespace, need.Name, need.Topology}, func() ([]*manifest.Object, error) { return r.crdsOf(need) })
		if err != nil {
			return rendered, err
		}
		env = release.WithCRDs(env, crds)
	}
	return matrix.Render(ctx, &prepared, matrix.Case{Name: cmp.Or(spec.Topology, string(topology.SingleReplica)), Environment: env})
}

func (r *pinnedRenderer) crdsOf(spec release.Spec) ([]*manifest.Object, error) {
	prepared, err := release.Prepare(r.cmd.Context(), spec)
	if err != nil {
		return nil, err
	}
	rendered, err := r.render(*prepared)
	if err != nil {
		return nil, err
	}
	return prepared.CRDs(rendered.Output)
}
