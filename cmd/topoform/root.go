package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "topoform",
		Short: "Render Helm charts for the cluster that they will run on, apply them, and keep them applied",
		Long: `topoform renders Helm charts for the cluster that they will run on, applies them with
server-side apply, and keeps them applied.

Most commands take a release in one of two ways: as NAME CHART, with the flags that Helm has, or
as -c FILE [NAME...], for the releases of a release file. CHART is a directory, a .tgz file, a URL,
repo/name, oci://... or builtin:NAME.

The exit status is 0 on success, 1 if there are differences or findings, and 2 on an error.`,
		Example: `  # See what a chart becomes on three zones, with no cluster
  topoform render web builtin:service --set image=nginx:1.27 --topology MultiZone

  # Make your own chart follow the topology, and install it
  topoform adapt web ./chart -n shop --create-namespace
  topoform apply -c topoform.yaml

  # Take over the Helm releases of a namespace
  topoform import -n shop
  topoform diff -c topoform.yaml --adopt
  topoform apply -c topoform.yaml --adopt`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	g.register(root)

	addGroup(root, "Commands that need no cluster",
		newRenderCommand(g), newAdaptCommand(g), newCheckCommand(g), newGoldenCommand(g), newLockCommand(g), newPushCommand(), newRBACCommand(g))
	addGroup(root, "Commands that read a cluster",
		newDetectCommand(g), newDiffCommand(g), newStatusCommand(g), newHistoryCommand(g), newGetCommand(g))
	addGroup(root, "Commands that change a cluster",
		newApplyCommand(g), newRollbackCommand(g), newTestCommand(g), newDeleteCommand(g), newEtcdCommand(g))
	addGroup(root, "Commands for the operator",
		newRunCommand(g), newOperatorCommand(g), newSuspendCommand(g), newResumeCommand(g))
	addGroup(root, "Commands for moving from and to Helm", newImportCommand(g), newLeaveCommand(g))
	root.AddCommand(newVersionCommand())
	g.bundles.register(root)
	explainArgumentErrors(root)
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
