package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/etcd"
	"github.com/topoform/topoform/release"
)

func newApplyCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply" + releaseUse,
		Short: "Apply a release, wait until it is healthy, and prune",
		Long: `Render a release for the cluster and apply it with server-side apply. An upgrade is checked by
dry run before its first write. With nothing to change, nothing is written.`,
		Example: `  # Install or upgrade a built-in chart
  topoform apply web builtin:service --set image=nginx:1.27 -n shop --create-namespace

  # Take over the Helm release of the same name, and go back to it if that fails
  topoform apply web ./chart -f values.yaml --adopt --atomic

  # Every release of a file, in the order of their needs
  topoform apply -c topoform.yaml`,
	}
	releases := addReleaseFlags(cmd, g).withApplyFlags()
	output := addOutputFlag(cmd, "text", "json")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		specs, err := releases.specs(args)
		if err != nil {
			return err
		}
		runner, progress, err := newRunner(cmd, g, len(specs) > 1)
		if err != nil {
			return err
		}
		results := make([]*release.Result, len(specs))
		err = release.InOrder(cmd.Context(), specs, func(ctx context.Context, spec release.Spec) error {
			prepared, err := prepareInTime(ctx, spec)
			if err != nil {
				return err
			}
			result, err := runner.Apply(ctx, prepared, release.ApplyOptions{})
			progress.finish(spec.Name, func() {
				if output.format == "text" {
					printResult(cmd.OutOrStdout(), result, err)
				}
			})
			results[slices.IndexFunc(specs, spec.Is)] = result
			return err
		})
		if output.format == "json" {
			done := slices.DeleteFunc(results, func(result *release.Result) bool { return result == nil })
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), done))
		}
		return err
	}
	return cmd
}

// prepareInTime gives the download of the chart a timeout of its own, since an undo outlasts the apply's.
func prepareInTime(ctx context.Context, spec release.Spec) (prepared *release.Prepared, err error) {
	err = inTime(ctx, spec.Deadline(), func(ctx context.Context) error {
		prepared, err = release.Prepare(ctx, spec)
		return err
	})
	return prepared, err
}

// inTime runs do under a timeout, and names that in the error where do has not.
func inTime(ctx context.Context, timeout time.Duration, do func(context.Context) error) error {
	expired := release.TimeoutError(timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, expired)
	defer cancel()
	err := do(ctx)
	if errors.Is(err, context.DeadlineExceeded) && errors.Is(context.Cause(ctx), expired) && !errors.Is(err, expired) {
		return fmt.Errorf("%w: %w", expired, err)
	}
	return err
}

// newRunner connects to the cluster, with progress on standard error.
func newRunner(cmd *cobra.Command, g *globals, several bool) (*release.Runner, *progress, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	progress := newProgress(cmd.ErrOrStderr(), several)
	return &release.Runner{Cluster: client, Resizers: etcd.Resizers(client), Report: progress.report}, progress, nil
}

// printResult says what was done. Of a run that failed, that is what it had done by then, if it got to do anything.
func printResult(w io.Writer, result *release.Result, failure error) {
	var state string
	switch {
	case result == nil || failure != nil && !result.Upgraded && len(result.Changes) == 0:
		return
	case failure != nil && result.Upgraded:
		state = fmt.Sprintf("failed in revision %d", result.Revision)
	case failure != nil:
		state = "was left unfinished"
	case result.Revision > 0:
		state = fmt.Sprintf("is at revision %d", result.Revision)
	default:
		state = "is deleted"
	}
	fmt.Fprintf(w, "Release %s/%s %s: %s.\n", result.Namespace, result.Name, state, tally(result.Changes))
	if notes := strings.TrimSpace(result.Notes); notes != "" {
		fmt.Fprintf(w, "\n%s\n", notes)
	}
}

func tally(changes []apply.Change) string {
	counts := map[apply.Action]int{}
	for _, change := range changes {
		counts[change.Action]++
	}
	var parts []string
	for _, done := range []struct {
		action apply.Action
		words  string
	}{
		{apply.Create, "created"}, {apply.Update, "changed"}, {apply.Replace, "replaced"}, {apply.Resize, "resized"},
		{apply.Repair, "with members repaired"}, {apply.Prune, "deleted"}, {apply.Keep, "kept"}, {apply.RunHook, "run as hooks"},
		{release.Record, "changed in the record only"},
	} {
		if counts[done.action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[done.action], done.words))
		}
	}
	if len(parts) == 0 {
		return "nothing changed"
	}
	return strings.Join(parts, ", ")
}
