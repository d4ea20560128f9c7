package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/feature/etcd"
	"github.com/topoform/topoform/internal/feature/snapshot"
)

// streamingGCPercent collects garbage more often than usual, so that the buffers that a snapshot passes through do not
// pile up. They are cheap to collect.
const streamingGCPercent = 25

func newEtcdCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "etcd",
		Short: "Back up and restore a release of builtin:etcd",
		Example: `  topoform etcd backup etcd -n db --to s3://bucket/etcd
  topoform etcd restore etcd -n db --from survivor`,
		// Without RunE, cobra would print the help and exit 0 for a misspelled subcommand.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newBackupCommand(g), newRestoreCommand(g))
	return cmd
}

// etcdFlags are the flags that backup and restore share.
type etcdFlags struct {
	files   *fileFlags
	output  *outputFlag
	secret  string
	timeout time.Duration
}

func addEtcdFlags(cmd *cobra.Command, g *globals) *etcdFlags {
	f := &etcdFlags{files: addFileFlags(cmd, g), output: addOutputFlag(cmd, "text", "json")}
	cmd.Flags().StringVar(&f.secret, "secret", "", "Secret with the AWS_* settings of S3, in place of the environment")
	cmd.Flags().DurationVar(&f.timeout, "timeout", etcd.BackupTimeout, "time limit for the whole operation")
	return f
}

// etcdTarget is the release that a backup or a restore is for.
type etcdTarget struct {
	client          *cluster.Client
	namespace, name string
	settings        snapshot.Settings
	progress        *progress
}

// run connects to the cluster, loads the S3 settings, and calls do under the --timeout.
func (f *etcdFlags) run(cmd *cobra.Command, g *globals, name string, do func(context.Context, etcdTarget) error) error {
	spec, err := f.files.locateRelease(cmd.Context(), name)
	if err != nil {
		return err
	}
	runner, progress, err := newRunner(cmd, g, false)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(streamingGCPercent)
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.timeout, fmt.Errorf("the --timeout of %s is over", f.timeout))
	defer cancel()
	settings, err := snapshot.LoadSettings(ctx, runner.Cluster, spec.Namespace, f.secret)
	if err != nil {
		return err
	}
	return do(ctx, etcdTarget{runner.Cluster, spec.Namespace, spec.Name, settings, progress})
}

func newBackupCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup NAME --to DIR|s3://BUCKET/PREFIX",
		Short: "Store a verified snapshot; needs no quorum",
		Long: `Stream a snapshot from the most up-to-date member, verify its checksum, and read it back.

S3 takes AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and where they apply AWS_SESSION_TOKEN, AWS_REGION,
AWS_ENDPOINT_URL and AWS_CA_BUNDLE. With no keys it takes a profile or a web identity, as AWS's tools do.`,
		Example: `  topoform etcd backup etcd -n db --to ./backups
  topoform etcd backup etcd -n db --to s3://bucket/etcd --secret s3`,
		Args: releaseNameArgs(0), ValidArgsFunction: g.completeInstalled,
	}
	flags := addEtcdFlags(cmd, g)
	to := cmd.Flags().String("to", "", "a directory, or s3://BUCKET/PREFIX")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *to == "" {
			return usageError(cmd, errors.New("say where the backup goes, with --to"))
		}
		return flags.run(cmd, g, args[0], func(ctx context.Context, target etcdTarget) error {
			store, err := snapshot.Open(*to, target.settings)
			if err != nil {
				return err
			}
			backup, err := etcd.BackUp(ctx, target.client, target.namespace, target.name, store)
			if err != nil {
				return err
			}
			for _, warning := range backup.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
			}
			if flags.output.format == "json" {
				return printJSON(cmd.OutOrStdout(), backup)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Release %s/%s is backed up: %s\n", target.namespace, target.name, backup)
			return nil
		})
	}
	return cmd
}

func newRestoreCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore NAME --from FILE|DIR|s3://...|survivor",
		Short: "Replace the cluster with one that has a backup's or a survivor's data",
		Long: `Replace the cluster with one that has the data of a snapshot, of the last backup in a directory, or of the
most up-to-date surviving member. It shows what would be lost, and asks for confirmation.

The old volumes are kept under other claims until you delete them. If it is interrupted, run it again.`,
		Example: `  # A majority of the members have lost their volumes
  topoform etcd restore etcd -n db --from survivor

  # All members have lost their volumes
  topoform etcd restore etcd -n db --from s3://bucket/etcd`,
		Args: releaseNameArgs(0), ValidArgsFunction: g.completeInstalled,
	}
	var options etcd.RestoreOptions
	flags := addEtcdFlags(cmd, g)
	cmd.Flags().StringVar(&options.From, "from", "", "a snapshot or a directory of backups, on disk or in S3; or survivor")
	cmd.Flags().BoolVar(&options.Force, "force", false, "restore although the cluster has a quorum")
	yes := cmd.Flags().Bool("yes", false, "do not ask for confirmation")
	cancel := cmd.Flags().Bool("cancel", false, "give up an unfinished restore, and go back to the old data")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *cancel == (options.From != "") {
			return usageError(cmd, errors.New("give either --from or --cancel"))
		}
		return flags.run(cmd, g, args[0], func(ctx context.Context, target etcdTarget) error {
			namespace, name, progress := target.namespace, target.name, target.progress
			options.Report = func(event apply.Event) { progress.report(name, event) }
			if *cancel {
				defer progress.finish(name, func() {})
				return etcd.CancelRestore(ctx, target.client, namespace, name, options.Report)
			}
			options.Settings = target.settings
			options.Confirm = func(effects []string) error {
				fmt.Fprintf(cmd.ErrOrStderr(), "Restoring %s/%s stops its members and replaces its data.\n  %s\n", namespace, name, strings.Join(effects, "\n  "))
				if *yes {
					return nil
				}
				return confirmOnTerminal(ctx, cmd)
			}
			restored, err := etcd.Restore(ctx, target.client, namespace, name, options)
			progress.finish(name, func() {})
			switch {
			case errors.Is(err, etcd.ErrHasQuorum):
				return fmt.Errorf("%w: apply replaces a member that has lost its data. To replace all of the data, pass --force", err)
			case err != nil:
				return err
			case flags.output.format == "json":
				return printJSON(cmd.OutOrStdout(), restored)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Release %s/%s is restored from %s.\n", namespace, name, restored.Source)
			if len(restored.Kept) > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "The old data is in the claims %s. Once you no longer need it:\n  kubectl delete pvc -n %s -l %s=%s\n",
					strings.Join(restored.Kept, ", "), namespace, etcd.ReplacedLabel, name)
			}
			return nil
		})
	}
	return cmd
}

// confirmOnTerminal asks the user to type yes. It refuses piped input, which was not written in answer to this
// question.
func confirmOnTerminal(ctx context.Context, cmd *cobra.Command) error {
	input, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) {
		return errors.New("nothing was changed, since there is no terminal to ask on: pass --yes to go ahead")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Type yes to go ahead: ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(input).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case line := <-answer:
		if !strings.EqualFold(line, "yes") {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
