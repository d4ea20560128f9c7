package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/internal/feature/pin"
	"github.com/topoform/topoform/internal/format/lockfile"
	"github.com/topoform/topoform/release"
)

func newLockCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock -c FILE [NAME...]",
		Short: "Pin the versions and digests of a file's charts",
		Long: `Write topoform.lock beside the release file, with a version and a digest for each chart that comes
from a server, in each environment. Every other command follows it from then on.

A pin stays for as long as the file allows its version. --update moves pins to the newest versions
that it allows, and --from to those of another environment; -e, -l and release names select the pins.`,
		Example: `  # Pin what has no pin yet
  topoform lock -c topoform.yaml

  # See what is newer, and try one chart's newest in one environment
  topoform lock -c topoform.yaml --outdated
  topoform lock -c topoform.yaml --update -e staging web

  # Give production the same archive that staging has
  topoform lock -c topoform.yaml --from staging -e prod web`,
	}
	var (
		files            = addFileFlags(cmd, g).withSelectors()
		output           = addOutputFlag(cmd, "text", "json")
		update, outdated bool
		from             string
	)
	cmd.Flags().BoolVar(&update, "update", false, "move pins to the newest versions that the file allows")
	cmd.Flags().BoolVar(&outdated, "outdated", false, "list the charts that have newer versions, and write nothing")
	cmd.Flags().StringVar(&from, "from", "", "give the environments of -e the pins that this one has")
	registerCompletion(cmd, "from", files.completeEnvironments)
	cmd.MarkFlagsMutuallyExclusive("update", "outdated", "from")
	cmd.Annotations = map[string]string{takesNoBundle: "true"}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if bundle.IsReference(files.config) {
			return errors.New("a bundle cannot change; lock the release file that it was made from, and push that")
		}
		if output.format != "text" && !outdated {
			return usageError(cmd, errors.New("-o goes with --outdated"))
		}
		if cmd.Flags().Changed("from") && (from == "" || len(files.environments) == 0 || slices.Contains(files.environments, from)) {
			return usageError(cmd, errors.New("give the environment that has the pins with --from, and another that is to get them with -e"))
		}
		file, err := files.load(cmd.Context())
		if err != nil {
			return err
		}
		isSelected, err := selectReleasesToLock(file, files.environments, files.selection(args))
		switch {
		case err != nil:
			return err
		case outdated:
			return printOutdated(cmd, file, isSelected, output.format)
		case update:
			return writeLock(cmd, file, pin.Options{Update: isSelected})
		case from != "":
			// Check that the source environment exists and has each named release.
			if _, err := selectReleasesToLock(file, []string{from}, release.Selection{Names: args}); err != nil {
				return err
			}
			return writeLock(cmd, file, pin.Options{Update: isSelected, From: from})
		}
		return writeLock(cmd, file, pin.Options{})
	}
	return cmd
}

// selectReleasesToLock returns a predicate for the releases that the flags and arguments select. It does not default
// namespaces, because a lock must not depend on the kubeconfig.
func selectReleasesToLock(file *release.File, environments []string, selection release.Selection) (func(release.Spec) bool, error) {
	files, err := file.Unlocked().InEach(environments...)
	if err != nil {
		return nil, err
	}
	selected, err := selection.From(files)
	type key struct{ environment, namespace, name string }
	isSelected := map[key]bool{}
	for _, specs := range selected {
		for _, spec := range specs {
			isSelected[key{spec.In.Name, spec.Namespace, spec.Name}] = true
		}
	}
	return func(spec release.Spec) bool { return isSelected[key{spec.In.Name, spec.Namespace, spec.Name}] }, err
}

func writeLock(cmd *cobra.Command, file *release.File, options pin.Options) error {
	releases, err := pin.Resolve(cmd.Context(), file, options)
	if err != nil {
		return err
	}
	changed, err := lockfile.Write(file.Path(), pin.Entries(releases))
	if err != nil {
		return err
	}
	for _, pinned := range releases {
		for _, change := range pinned.Changes() {
			fmt.Fprintln(cmd.OutOrStdout(), change)
		}
	}
	if changed {
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n", lockfile.Path(file.Path()))
	} else {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is up to date.\n", lockfile.Path(file.Path()))
	}
	return nil
}

func printOutdated(cmd *cobra.Command, file *release.File, isSelected func(release.Spec) bool, format string) error {
	// If the lock is missing or out of date, compare with what `lock` would pin.
	releases, err := pin.Resolve(cmd.Context(), file, pin.Options{})
	if err != nil {
		return err
	}
	outdated, err := pin.FindOutdated(cmd.Context(), slices.DeleteFunc(releases, func(r pin.Release) bool { return !isSelected(r.Spec) }))
	switch {
	case err != nil:
		return err
	case format == "json":
		return printJSON(cmd.OutOrStdout(), append([]pin.Outdated{}, outdated...))
	case len(outdated) == 0:
		fmt.Fprintln(cmd.OutOrStdout(), "No chart has a newer version.")
		return nil
	}
	table := newTable(cmd.OutOrStdout(), "ENVIRONMENT\tRELEASE\tCHART\tLOCKED\tALLOWED\tNEWEST")
	for _, row := range outdated {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cmp.Or(row.Environment, "-"), row.Release, row.Chart, row.Locked, row.Allowed, cmp.Or(row.Newest, "-"))
	}
	return table.Flush()
}
