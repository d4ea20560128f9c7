package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/topoform/topoform/internal/gitops"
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
			fmt.Fprintf(stdout, "%s", text)
		}
		return nil
	}
	for i, scope := range scopes {
		dir := filepath.Join(outputDir, scope.environment())
		written, err := gitops.Write(dir, manifests[i])
		var removed []string
		if err == nil && scope.file != nil {
			removed, err = gitops.RemoveOthers(dir, scope.file.Releases)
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

func gitOpsFiles(flags *releaseFlags, scope scope) ([]gitops.File, error) {
	releases := make([]gitops.Release, len(scope.picked))
	err := renderEach(flags, scope, func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (output *render.Output, err error) {
		releases[i], output, err = gitops.Render(ctx, prepared, env)
		return output, err
	})
	if err != nil {
		return nil, err
	}
	return gitops.Files(releases)
}
