package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "topoform",
		Short: "Render Helm charts for the cluster at hand, apply them, and keep them applied",
		Long: `topoform renders Helm charts for the cluster that they will run on, applies them with
server-side apply, and keeps them applied.

RELEASE is NAME CHART with Helm's flags, or -c FILE [NAME...] for a release file.
CHART is a folder, a .tgz, a URL, repo/name, oci://... or builtin:NAME.

Exit status: 0 done, 1 differences or findings, 2 error.`,
		Example: `  # See what a chart becomes on three zones, with no cluster
  topoform render web builtin:service --set image=nginx:1.27 --topology MultiZone

  # Take over the Helm releases of a namespace
  topoform import -n shop
  topoform diff -c topoform.yaml --adopt
  topoform apply -c topoform.yaml --adopt`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(flagError)
	g.register(root)

	addGroup(root, "With no cluster",
		newRenderCommand(g), newAdaptCommand(g), newCheckCommand(g), newGoldenCommand(g), newLockCommand(g), newPushCommand(), newRBACCommand(g))
	addGroup(root, "Looking at a cluster",
		newDetectCommand(g), newDiffCommand(g), newStatusCommand(g), newHistoryCommand(g), newGetCommand(g))
	addGroup(root, "Changing a cluster",
		newApplyCommand(g), newRollbackCommand(g), newTestCommand(g), newDeleteCommand(g), newEtcdCommand(g))
	addGroup(root, "The operator",
		newRunCommand(g), newOperatorCommand(g), newSuspendCommand(g), newResumeCommand(g))
	addGroup(root, "From and to Helm", newImportCommand(g), newLeaveCommand(g))
	root.AddCommand(newVersionCommand())
	g.bundles.register(root)
	apply, _, _ := root.Find([]string{"apply"})
	apply.SuggestFor = []string{"install", "upgrade"}
	addCompletions(root, g)
	return root
}

// addGroup adds commands that --help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
