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
		Long: `Show the revision and the health of each release, and any drift: objects that someone has changed or
deleted since topoform applied them. Without NAME or -c, it lists the releases of the namespace.`,
		Example: `  # List every release in the cluster
  topoform status -A

  # Show one release as JSON
  topoform status web -n shop -o json

  # Check an environment from a monitoring job
  topoform status -c topoform.yaml -e prod --exit-code`,
	}
	files := addFileFlags(cmd, g).withSelectors().ignoringLock()
	output := addOutputFlag(cmd, "text", "json")
	allNamespaces := cmd.Flags().BoolP("all-namespaces", "A", false, "show the releases of every namespace")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with status 1 if a release is unhealthy, has drifted, has failed or is not installed")
	cmd.MarkFlagsMutuallyExclusive("config", "all-namespaces")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The statuses that could be read are printed even if another one could not.
		statuses, err := collectStatuses(files, args, *allNamespaces)
		switch {
		case err != nil && len(statuses) == 0:
			return err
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

// collectStatuses reads the releases that the arguments and flags select.
func collectStatuses(files *fileFlags, names []string, allNamespaces bool) ([]*releaseStatus, error) {
	hasFile, err := files.hasFile()
	switch {
	case err != nil:
		return nil, err
	case hasFile:
		return statusesOfFile(files, names)
	case len(names) > 1:
		return nil, usageError(files.cmd, errors.New("name one release, or give a release file with -c"))
	case allNamespaces:
		return statusesInNamespace(files.cmd, files.globals, "", names)
	default:
		return statusesInNamespace(files.cmd, files.globals, files.globals.namespace(), names)
	}
}

// notInstalled is the state of a release that is in the release file but not in the cluster.
const notInstalled release.State = "not installed"

// statusesInNamespace reads the named release, or all releases. The namespace "" is every namespace.
func statusesInNamespace(cmd *cobra.Command, g *globals, namespace string, names []string) ([]*releaseStatus, error) {
	runner, _, err := newRunner(cmd, g, false)
	if err != nil {
		return nil, err
	}
	specs, err := findReleases(cmd.Context(), runner, namespace, names)
	if err != nil {
		return nil, err
	}
	return readStatuses(cmd.Context(), specs, func(ctx context.Context, spec release.Spec) (*releaseStatus, error) {
		return readStatus(ctx, runner, spec)
	})
}

// statusesOfFile reads the selected releases of a release file, including those that are not installed yet. If the whole
// file is selected, it adds the releases that were removed from the file but are still installed.
func statusesOfFile(files *fileFlags, names []string) ([]*releaseStatus, error) {
	ctx := files.cmd.Context()
	file, specs, err := files.loadReleases(ctx, names)
	if err != nil {
		return nil, err
	}
	runner, _, err := newRunner(files.cmd, files.globals, false)
	if err != nil {
		return nil, err
	}
	if files.selection(names).IsAll() {
		removed, err := runner.Left(ctx, file)
		if err != nil {
			return nil, err
		}
		specs = append(specs, specsOf(removed)...)
	}
	return readStatuses(ctx, specs, func(ctx context.Context, spec release.Spec) (*releaseStatus, error) {
		status, err := readStatus(ctx, runner, spec)
		isAbsent := errors.Is(err, release.ErrNotFound) || err == nil && status.State == release.Deleted
		if isAbsent {
			absent := release.Summary{Name: spec.Name, Namespace: spec.Namespace, State: notInstalled}
			return &releaseStatus{Status: &release.Status{Summary: absent}}, nil
		}
		if err != nil {
			return nil, err
		}
		status.LeftFile = !slices.ContainsFunc(file.Releases, spec.Is)
		return status, nil
	})
}

// readStatuses reads the releases concurrently. If some fail, it returns the others together with the error.
func readStatuses(ctx context.Context, specs []release.Spec, read func(context.Context, release.Spec) (*releaseStatus, error)) ([]*releaseStatus, error) {
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Needs = nil // Otherwise a dependency that cannot be read would hide the releases that need it.
	}
	statuses := make([]*releaseStatus, len(specs))
	err := release.InOrder(ctx, specs, func(ctx context.Context, spec release.Spec) (err error) {
		statuses[slices.IndexFunc(specs, spec.Is)], err = read(ctx, spec)
		return err
	})
	return slices.DeleteFunc(statuses, func(status *releaseStatus) bool { return status == nil }), err
}

// releaseStatus is what `topoform status` shows for one release.
type releaseStatus struct {
	*release.Status

	// Drift has the changed fields and their field managers, for those objects in Drifted where they are known.
	Drift []release.Drift `json:"drift,omitempty"`
	// LeftFile is set for a release that was removed from the release file.
	LeftFile bool `json:"leftFile,omitempty"`
	// OperatorStatus is what the release's operator reports, if the user may read it. It lists only this release's failures.
	OperatorStatus *operator.Status `json:"operatorStatus,omitempty"`
}

func (s *releaseStatus) needsAttention() bool {
	if s.State == release.Deleted {
		return false
	}
	return s.State != release.Deployed || !s.Healthy || len(s.Drifted) > 0 || isFailing(s.OperatorStatus)
}

func readStatus(ctx context.Context, runner *release.Runner, spec release.Spec) (*releaseStatus, error) {
	status, err := runner.Status(ctx, spec.Namespace, spec.Name)
	if err != nil {
		return nil, err
	}
	shown := &releaseStatus{Status: status, OperatorStatus: operatorStatusOf(ctx, runner.Cluster, status.Summary)}
	if len(status.Drifted) > 0 {
		// The error is ignored: the drifted objects are still listed, only without their fields.
		shown.Drift, _ = runner.Drift(ctx, spec.Namespace, spec.Name)
	}
	return shown, nil
}

func findReleases(ctx context.Context, runner *release.Runner, namespace string, names []string) ([]release.Spec, error) {
	if namespace != "" && len(names) > 0 {
		return []release.Spec{{Name: names[0], Namespace: namespace}}, nil
	}
	summaries, err := runner.List(ctx, namespace)
	if len(names) > 0 {
		summaries = slices.DeleteFunc(summaries, func(summary release.Summary) bool { return summary.Name != names[0] })
	}
	return specsOf(summaries), err
}

func specsOf(summaries []release.Summary) []release.Spec {
	specs := make([]release.Spec, len(summaries))
	for i, summary := range summaries {
		specs[i] = release.Spec{Name: summary.Name, Namespace: summary.Namespace}
	}
	return specs
}
