package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/etcd"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// newRunner connects to the cluster, with progress on standard error. In an environment, it must be that one's cluster.
func newRunner(cmd *cobra.Command, g *globals, several bool) (*release.Runner, *progress, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	progress := newProgress(cmd.ErrOrStderr(), several)
	runner := &release.Runner{Cluster: client, Resizers: etcd.Resizers(client), Report: progress.report}

	var outdated []string
	group, ctx := parallel.WithContext(cmd.Context())
	group.Go(func() error { return runner.CheckCluster(ctx, g.environment) })
	group.Go(func() error {
		// Someone who may not read nodes can still apply. They only go without this notice.
		outdated, _ = runner.OutdatedFacts(ctx, g.environment)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	// Facts with no ID are those of a class of clusters, from which any one may differ.
	if len(outdated) > 0 && g.environment.Saved.ClusterID != "" {
		progress.report("", apply.Event{Warning: true, Message: fmt.Sprintf("%s is out of date: %s. Run topoform detect -c FILE -e %s --save",
			g.environment.Facts, strings.Join(outdated, "; "), g.environment.Name)})
	}
	return runner, progress, nil
}

// installedWithRunner finds a release by its name, and then connects, since its file may choose the cluster.
func (f *fileFlags) installedWithRunner(name string) (release.Spec, *release.Runner, *progress, error) {
	spec, err := f.installed(f.cmd.Context(), name)
	if err != nil {
		return release.Spec{}, nil, nil, err
	}
	runner, progress, err := newRunner(f.cmd, f.globals, false)
	return spec, runner, progress, err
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
