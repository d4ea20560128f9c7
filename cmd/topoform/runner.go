package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/etcd"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// newRunner connects to the cluster, and returns a runner that reports its progress on standard error. If an environment
// is selected, it refuses any other cluster, and warns if the saved facts are out of date.
func newRunner(cmd *cobra.Command, g *globals, severalReleases bool) (*release.Runner, *progress, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	progress := newProgress(cmd.ErrOrStderr(), severalReleases)
	runner := &release.Runner{Cluster: client, Resizers: etcd.Resizers(client), Report: progress.report}
	if dir, err := os.UserCacheDir(); err == nil { // Without one, the runner only does more work.
		runner.CacheDir = filepath.Join(dir, "topoform")
	}

	var outdated []string
	group, ctx := parallel.WithContext(cmd.Context())
	group.Go(func() error { return runner.CheckCluster(ctx, g.environment) })
	group.Go(func() error {
		// The error is ignored, since a user who may not list nodes can still apply.
		outdated, _ = runner.OutdatedFacts(ctx, g.environment)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	// Facts without a cluster ID describe a whole class of clusters, so this one is allowed to differ.
	if len(outdated) > 0 && g.environment.Saved.ClusterID != "" {
		message := fmt.Sprintf("%s is out of date: %s. Run topoform detect -c FILE -e %s --save",
			g.environment.Facts, strings.Join(outdated, "; "), g.environment.Name)
		progress.report("", apply.Event{Warning: true, Message: message})
	}
	return runner, progress, nil
}

// installedWithRunner finds a release by its name, and then connects, since the release file may choose the cluster.
func (f *fileFlags) installedWithRunner(name string) (release.Spec, *release.Runner, *progress, error) {
	spec, err := f.locateRelease(f.cmd.Context(), name)
	if err != nil {
		return release.Spec{}, nil, nil, err
	}
	runner, progress, err := newRunner(f.cmd, f.globals, false)
	return spec, runner, progress, err
}

// prepareWithTimeout loads a release's chart under a timeout of its own. One timeout around both this and the apply would
// also cancel the rollback of --atomic, which has to run after the apply has timed out.
func prepareWithTimeout(ctx context.Context, spec release.Spec) (prepared *release.Prepared, err error) {
	err = withTimeout(ctx, spec.Deadline(), func(ctx context.Context) error {
		prepared, err = release.Prepare(ctx, spec)
		return err
	})
	return prepared, err
}

// withTimeout runs do under a timeout. If do returns a bare "context deadline exceeded", it adds which timeout expired.
func withTimeout(ctx context.Context, timeout time.Duration, do func(context.Context) error) error {
	expired := release.TimeoutError(timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, expired)
	defer cancel()
	err := do(ctx)
	timedOut := errors.Is(err, context.DeadlineExceeded) && errors.Is(context.Cause(ctx), expired)
	if timedOut && !errors.Is(err, expired) {
		return fmt.Errorf("%w: %w", expired, err)
	}
	return err
}
