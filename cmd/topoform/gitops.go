package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/topoform/topoform/cmd/topoform/internal/gitops"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// renderForGitOps implements `render --gitops`. It writes nothing unless every environment renders.
func renderForGitOps(flags *releaseFlags, args []string, outputDir string) error {
	scopes, err := flags.scopes(args)
	if err != nil {
		return err
	}
	if outputDir == "" && len(scopes) > 1 {
		return usageError(flags.cmd, errors.New("give one environment with -e, or --output-dir for all of them"))
	}
	r := &gitOpsRenderer{scopeRenderer: scopeRenderer{globals: flags.globals}, stderr: flags.cmd.ErrOrStderr()}
	files := make([][]gitops.File, len(scopes))
	for i, s := range scopes {
		files[i], err = r.renderFiles(flags.cmd.Context(), s)
		if err != nil {
			return s.wrapError(err)
		}
	}

	if outputDir == "" {
		for _, file := range files[0] {
			fmt.Fprint(flags.cmd.OutOrStdout(), file.Text)
		}
		return nil
	}
	for i, s := range scopes {
		if err := writeGitOpsFiles(flags, s, files[i], filepath.Join(outputDir, s.environment())); err != nil {
			return err
		}
	}
	return nil
}

type gitOpsRenderer struct {
	scopeRenderer

	stderr io.Writer
}

// renderFiles returns the files of one environment.
func (r *gitOpsRenderer) renderFiles(ctx context.Context, s scope) ([]gitops.File, error) {
	releases := make([]gitops.Release, len(s.selected))
	err := r.renderEach(ctx, s, func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (*render.Output, error) {
		rendered, err := gitops.Render(ctx, prepared, env)
		releases[i] = rendered
		return rendered.Output, err
	})
	if err != nil {
		return nil, err
	}
	for i, rendered := range releases {
		for _, warning := range rendered.Output.Warnings {
			fmt.Fprintln(r.stderr, "Warning:", s.wrapError(fmt.Errorf("release %s: %s", s.selected[i].Name, warning)))
		}
	}
	var otherCRDs []*manifest.Object
	if gitops.HasUndefinedKinds(releases) {
		otherCRDs = r.crdsOfUnselected(ctx, s)
	}
	return gitops.Files(releases, otherCRDs)
}

// crdsOfUnselected returns the CRDs of the releases that are not selected. They tell which custom resources are
// cluster-scoped, so that a release's file is the same with and without -l.
//
// A release that does not render gives only a warning, because -l is the way to leave out such a release.
func (r *gitOpsRenderer) crdsOfUnselected(ctx context.Context, s scope) []*manifest.Object {
	unselected := slices.DeleteFunc(slices.Clone(s.all()), func(spec release.Spec) bool { return slices.ContainsFunc(s.selected, spec.Is) })
	for i := range unselected {
		unselected[i].Redact = true
		if unselected[i].Topology == release.ClusterTopology {
			unselected[i].Topology = "" // A release that is not selected must not make the command contact a cluster.
		}
	}
	crds := make([][]*manifest.Object, len(unselected))
	err := r.renderEach(ctx, scope{s.file, unselected},
		func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (*render.Output, error) {
			output, err := prepared.Render(ctx, env)
			if err == nil {
				crds[i], err = prepared.CRDs(output)
			}
			return output, err
		})
	if err != nil {
		err = fmt.Errorf("a release that is not selected does not render, so its custom resources count as namespaced: %w", err)
		fmt.Fprintln(r.stderr, "Warning:", s.wrapError(err))
	}
	return slices.Concat(crds...)
}

// writeGitOpsFiles writes the files of one environment, and removes those of releases that have left the release file.
func writeGitOpsFiles(flags *releaseFlags, s scope, files []gitops.File, path string) error {
	owner := flags.config
	if bundle.IsReference(owner) {
		registry, err := flags.globals.bundles.registry(owner)
		if err != nil {
			return err
		}
		owner = registry.Repository()
	}
	directory, err := gitops.NewDirectory(path, owner)
	if err != nil {
		return err
	}

	stdout := flags.cmd.OutOrStdout()
	written, err := directory.Write(files)
	for _, path := range written {
		fmt.Fprintln(stdout, "wrote", path)
	}
	if err != nil || s.file == nil {
		return err
	}
	removed, err := directory.RemoveStale(files, s.all())
	for _, path := range removed {
		fmt.Fprintln(stdout, "removed", path)
	}
	return err
}
