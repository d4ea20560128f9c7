package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/operator"
	"github.com/topoform/topoform/release"
)

func newStatusCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [NAME | -c FILE [NAME...]]",
		Aliases: []string{"list"},
		Short:   "Show releases, their health and their drift",
		Example: `  # Every release in the cluster
  topoform status -A

  # One release, as JSON
  topoform status web -n shop -o json

  # An environment, for a monitor to alert on
  topoform status -c topoform.yaml -e prod --exit-code`,
	}
	files, output := addFileFlags(cmd, g).withSelectors().withoutCharts(), addOutputFlag(cmd, "text", "json")
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "show the releases of every namespace")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with status 1 if a release is unhealthy, has drifted, has failed or is not installed")
	cmd.MarkFlagsMutuallyExclusive("config", "all-namespaces")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var statuses []*releaseStatus
		given, err := files.given()
		switch {
		case err != nil:
		case given:
			statuses, err = statusesOfFile(files, args)
		case len(args) > 1:
			err = usageError(cmd, errors.New("name one release, or give a release file with -c"))
		case *everywhere:
			statuses, err = statusesIn(cmd, g, "", args)
		default:
			statuses, err = statusesIn(cmd, g, g.namespace(), args)
		}

		switch {
		case err != nil && len(statuses) == 0:
		case output.format == "json":
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), statuses))
		case len(statuses) == 0:
			fmt.Fprintln(cmd.ErrOrStderr(), "No releases found.")
		default:
			err = errors.Join(err, printStatuses(cmd.OutOrStdout(), statuses))
		}
		if err == nil && *exitCode && slices.ContainsFunc(statuses, (*releaseStatus).needsAttention) {
			return errFindings
		}
		return err
	}
	return cmd
}

// notInstalled is the state of a release that only its file knows of.
const notInstalled release.State = "not installed"

func statusesIn(cmd *cobra.Command, g *globals, namespace string, names []string) ([]*releaseStatus, error) {
	runner, _, err := newRunner(cmd, g, false)
	if err != nil {
		return nil, err
	}
	specs, err := chooseReleases(cmd.Context(), runner, namespace, names)
	if err != nil {
		return nil, err
	}
	return readStatuses(cmd.Context(), specs, func(ctx context.Context, spec release.Spec) (*releaseStatus, error) {
		return readStatus(ctx, runner, spec)
	})
}

// statusesOfFile also has the releases that are not installed yet and, unless some are picked, those that have left.
func statusesOfFile(files *fileFlags, names []string) ([]*releaseStatus, error) {
	ctx := files.cmd.Context()
	file, specs, err := files.releases(ctx, names)
	if err != nil {
		return nil, err
	}
	runner, _, err := newRunner(files.cmd, files.globals, false)
	if err != nil {
		return nil, err
	}
	if files.selection(names).IsAll() {
		left, err := runner.Left(ctx, file)
		if err != nil {
			return nil, err
		}
		specs = append(specs, specsOf(left)...)
	}
	return readStatuses(ctx, specs, func(ctx context.Context, spec release.Spec) (*releaseStatus, error) {
		status, err := readStatus(ctx, runner, spec)
		if errors.Is(err, release.ErrNotFound) || err == nil && status.State == release.Deleted {
			absent := release.Summary{Name: spec.Name, Namespace: spec.Namespace, State: notInstalled}
			return &releaseStatus{Status: &release.Status{Summary: absent}}, nil
		} else if err != nil {
			return nil, err
		}
		status.LeftFile = !slices.ContainsFunc(file.Releases, spec.Is)
		return status, nil
	})
}

// readStatuses returns those that it could read beside any error, since a release that cannot be read hides no other.
func readStatuses(ctx context.Context, specs []release.Spec, read func(context.Context, release.Spec) (*releaseStatus, error)) ([]*releaseStatus, error) {
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Needs = nil
	}
	statuses := make([]*releaseStatus, len(specs))
	err := release.InOrder(ctx, specs, func(ctx context.Context, spec release.Spec) (err error) {
		statuses[slices.IndexFunc(specs, spec.Is)], err = read(ctx, spec)
		return err
	})
	return slices.DeleteFunc(statuses, func(status *releaseStatus) bool { return status == nil }), err
}

// releaseStatus adds what the release's operator reports, to one who may read that.
type releaseStatus struct {
	*release.Status

	// Drift explains those of Drifted that it can.
	Drift    []release.Drift `json:"drift,omitempty"`
	LeftFile bool            `json:"leftFile,omitempty"`
	// OperatorStatus has only this release among its failures.
	OperatorStatus *operator.Status `json:"operatorStatus,omitempty"`
}

func (s *releaseStatus) needsAttention() bool {
	return s.State != release.Deleted && (s.State != release.Deployed || !s.Healthy || len(s.Drifted) > 0 || isFailing(s.OperatorStatus))
}

func readStatus(ctx context.Context, runner *release.Runner, spec release.Spec) (*releaseStatus, error) {
	status, err := runner.Status(ctx, spec.Namespace, spec.Name)
	if err != nil {
		return nil, err
	}
	shown := &releaseStatus{Status: status, OperatorStatus: operatorStatusOf(ctx, runner.Cluster, status.Summary)}
	if len(status.Drifted) > 0 { // If this fails, the objects are still named.
		shown.Drift, _ = runner.Drift(ctx, spec.Namespace, spec.Name)
	}
	return shown, nil
}

func chooseReleases(ctx context.Context, runner *release.Runner, namespace string, names []string) ([]release.Spec, error) {
	if namespace != "" && len(names) > 0 {
		return []release.Spec{{Name: names[0], Namespace: namespace}}, nil
	}
	summaries, err := runner.List(ctx, namespace)
	return specsOf(slices.DeleteFunc(summaries, func(summary release.Summary) bool { return len(names) > 0 && summary.Name != names[0] })), err
}

func specsOf(summaries []release.Summary) []release.Spec {
	specs := make([]release.Spec, len(summaries))
	for i, summary := range summaries {
		specs[i] = release.Spec{Name: summary.Name, Namespace: summary.Namespace}
	}
	return specs
}
