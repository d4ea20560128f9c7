package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func newHistoryCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List a release's last ten revisions",
		Example: `  topoform history web -n shop

  # Then see what changed between two of them
  topoform diff web -n shop --revisions 1,2`,
		Args: releaseNameArgs(0),
	}
	files := addFileFlags(cmd, g)
	output := addOutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, runner, _, err := files.installedWithRunner(args[0])
		if err != nil {
			return err
		}
		revisions, err := runner.History(cmd.Context(), spec.Namespace, spec.Name)
		if err != nil {
			return err
		}
		if output.format == "json" {
			return printJSON(cmd.OutOrStdout(), revisions)
		}
		table := newTable(cmd.OutOrStdout(), "REVISION\tTIME\tSTATE\tOPERATION\tCHART\tAPP VERSION\tNOTE")
		for _, r := range revisions {
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\n",
				r.Number, r.Time.Local().Format(time.DateTime), r.State, r.Operation, r.Chart, r.AppVersion, r.Note)
		}
		return table.Flush()
	}
	return cmd
}
