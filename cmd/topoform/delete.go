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
		Long: `Delete the objects of a release. CRDs, Namespaces, volumes and volume claims are kept, unless
--allow-delete names them. Objects with the annotation helm.sh/resource-policy: keep are kept too.`,
		Example: `  topoform delete web -n shop

  # Also delete its volume claims
  topoform delete db --allow-delete 'PersistentVolumeClaim/*'

  # Delete a whole environment, dependencies last
  topoform delete -c topoform.yaml -e preview --all`,
	}
	files := addFileFlags(cmd, g).withSelectors().ignoringLock()
	flags := addPolicyFlags(cmd, g)
	all := cmd.Flags().Bool("all", false, "delete every release of the file")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		deleteRelease := func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			return runner.Delete(ctx, spec.Namespace, spec.Name, flags.policyFor(spec))
		}
		hasFile, err := files.hasFile()
		switch {
		case err != nil:
			return err
		case !hasFile && len(args) == 1 && !*all:
			return flags.runOne(release.Spec{Name: args[0], Namespace: g.namespace()}, deleteRelease)
		case hasFile && files.selection(args).IsAll() == *all: // A whole file is deleted only with --all.
			return deleteFromFile(files, flags.changeFlags, args, deleteRelease)
		}
		return usageError(cmd, errors.New("name the release to delete, or give -c FILE with either names, -l or --all"))
	}
	return cmd
}

// deleteFromFile deletes the selected releases of a release file, dependencies last. A name may also refer to a release
// that was removed from the file but is still installed.
func deleteFromFile(files *fileFlags, changes *changeFlags, names []string, deleteRelease changeFunc) error {
	ctx := files.cmd.Context()
	file, err := files.loadEnvironment(ctx)
	if err != nil {
		return err
	}
	changer, err := changes.connect()
	if err != nil {
		return err
	}
	if len(names) > 0 {
		removed, err := changer.runner.Left(ctx, file)
		if err != nil {
			return err
		}
		file.Releases = append(file.Releases, specsOf(removed)...)
	}
	selected, err := files.selectReleases([]*release.File{file}, names)
	if err != nil {
		return err
	}
	return changer.runAll(selected[0], release.InReverseOrder, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
		result, err := deleteRelease(ctx, runner, spec)
		if errors.Is(err, release.ErrNotFound) { // A delete that stopped half-way can then be run again.
			return nil, nil
		}
		return result, err
	})
}
