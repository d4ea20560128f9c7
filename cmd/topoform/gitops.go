package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/topoform/topoform/cmd/topoform/internal/gitops"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// renderForGitOps is `render --gitops`. Each environment gets a folder of its own, and nothing is written unless all render.
func renderForGitOps(flags *releaseFlags, args []string, outputDir string) error {
	stdout := flags.cmd.OutOrStdout()
	scopes, err := flags.scopes(args)
	if err != nil {
		return err
	}
	if outputDir == "" && len(scopes) > 1 {
		return usageError(flags.cmd, errors.New("give one environment with -e, or --output-dir for all of them"))
	}
	manifests := make([][]gitops.File, len(scopes))
	for i, scope := range scopes {
		if manifests[i], err = gitOpsFiles(flags, scope); err != nil {
			return scope.locate(err)
		}
	}

	if outputDir == "" {
		for _, file := range manifests[0] {
			text, err := file.Text()
			if err != nil {
				return err
			}
			fmt.Fprint(stdout, text)
		}
		return nil
	}
	for i, scope := range scopes {
		folder, err := gitOpsFolder(flags, filepath.Join(outputDir, scope.environment()))
		if err != nil {
			return err
		}
		written, err := folder.Write(manifests[i])
		var removed []string
		if err == nil && scope.file != nil {
			removed, err = folder.RemoveStale(manifests[i], scope.all())
		}
		for _, path := range written {
			fmt.Fprintln(stdout, "wrote", path)
		}
		for _, path := range removed {
			fmt.Fprintln(stdout, "removed", path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func gitOpsFolder(flags *releaseFlags, dir string) (gitops.Folder, error) {
	if !bundle.IsReference(flags.config) {
		return gitops.NewFolder(dir, flags.config)
	}
	registry, err := flags.globals.bundles.registry(flags.config)
	if err != nil {
		return gitops.Folder{}, err
	}
	return gitops.NewFolder(dir, registry.Repository())
}

func gitOpsFiles(flags *releaseFlags, scope scope) ([]gitops.File, error) {
	releases, outputs := make([]gitops.Release, len(scope.picked)), make([]*render.Output, len(scope.picked))
	err := renderEach(flags, scope, func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (_ *render.Output, err error) {
		releases[i], outputs[i], err = gitops.Render(ctx, prepared, env)
		return outputs[i], err
	})
	if err != nil {
		return nil, err
	}
	for i, output := range outputs {
		for _, warning := range output.Warnings {
			fmt.Fprintln(flags.cmd.ErrOrStderr(), "Warning:", scope.locate(fmt.Errorf("release %s: %s", scope.picked[i].Name, warning)))
		}
	}
	return gitops.Files(releases)
}
