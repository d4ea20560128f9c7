package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newDeleteCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete (NAME | -c FILE [NAME...])",
		Aliases: []string{"uninstall"},
		Short:   "Delete a release, but not its data",
		Long: `Delete a release's objects. CRDs, Namespaces, volumes and their claims are kept, unless
--allow-delete names them, and so is whatever has helm.sh/resource-policy: keep.`,
		Example: `  topoform delete web -n shop

  # With its volume claims
  topoform delete db --allow-delete 'PersistentVolumeClaim/*'

  # A whole environment, each release before those that it needs
  topoform delete -c topoform.yaml -e preview --all`,
	}
	files, flags := addFileFlags(cmd, g).withSelectors().withoutCharts(), addPolicyFlags(cmd, g)
	all := cmd.Flags().Bool("all", false, "delete every release of the file")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		remove := func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			return runner.Delete(ctx, spec.Namespace, spec.Name, flags.of(spec))
		}
		switch given, err := files.given(); {
		case err != nil:
			return err
		case !given && (len(args) != 1 || *all), given && files.selection(args).IsAll() != *all:
			return usageError(cmd, errors.New("name a release; or give -c FILE with names, -l or --all"))
		case !given:
			return flags.runOne(release.Spec{Name: args[0], Namespace: g.namespace()}, remove)
		}
		specs, err := toDelete(cmd.Context(), files, args)
		if err != nil {
			return err
		}
		return flags.runAll(specs, release.InReverseOrder, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			result, err := remove(ctx, runner, spec)
			if errors.Is(err, release.ErrNotFound) { // So that a delete which has stopped half-way can be run again.
				return nil, nil
			}
			return result, err
		})
	}
	return cmd
}

// toDelete picks from the file's releases. A name may also be that of one which has left it.
func toDelete(ctx context.Context, files *fileFlags, names []string) ([]release.Spec, error) {
	file, err := files.one(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		client, err := files.globals.connect()
		if err != nil {
			return nil, err
		}
		left, err := (&release.Runner{Cluster: client}).Left(ctx, file)
		if err != nil {
			return nil, err
		}
		file.Releases = append(file.Releases, specsOf(left)...)
	}
	picked, err := files.pick([]*release.File{file}, names)
	if err != nil {
		return nil, err
	}
	return picked[0], nil
}
