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

	root.AddCommand(
		newDetectCommand(g),
		newRenderCommand(g),
		newDiffCommand(g),
		newApplyCommand(g),
		newStatusCommand(g),
		newDeleteCommand(g),
		newHistoryCommand(g),
		newGetCommand(g),
		newRollbackCommand(g),
		newTestCommand(g),
		newSuspendCommand(g),
		newResumeCommand(g),
		newEtcdCommand(g),
		newImportCommand(g),
		newRunCommand(g),
		newOperatorCommand(g),
		newRBACCommand(g),
		newLeaveCommand(g),
		newAdaptCommand(g),
		newCheckCommand(g),
		newGoldenCommand(g),
		newLockCommand(g),
		newPushCommand(),
		newVersionCommand(),
	)
	g.bundles.register(root)
	apply, _, _ := root.Find([]string{"apply"})
	apply.SuggestFor = []string{"install", "upgrade"}
	addCompletions(root, g)
	return root
}
