package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/operator"
	"github.com/topoform/topoform/release"
)

func newStatusCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [NAME]",
		Aliases: []string{"list"},
		Short:   "Show releases, their health and their drift",
		Example: `  # Every release in the cluster
  topoform status -A

  # One release, as JSON
  topoform status web -n shop -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	output := addOutputFlag(cmd, "text", "json")
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "show the releases of every namespace")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		runner, _, err := newRunner(cmd, g, false)
		if err != nil {
			return err
		}
		namespace := g.namespace()
		if *everywhere {
			namespace = ""
		}
		specs, err := chooseReleases(cmd.Context(), runner, namespace, args)
		if err != nil {
			return err
		}
		statuses := make([]*releaseStatus, len(specs))
		err = release.InOrder(cmd.Context(), specs, func(ctx context.Context, spec release.Spec) (err error) {
			statuses[slices.IndexFunc(specs, spec.Is)], err = readStatus(ctx, runner, spec)
			return err
		})
		// A release that cannot be read hides no other.
		statuses = slices.DeleteFunc(statuses, func(status *releaseStatus) bool { return status == nil })
		switch {
		case err != nil && len(statuses) == 0:
		case output.format == "json":
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), statuses))
		case len(statuses) == 0:
			fmt.Fprintln(cmd.ErrOrStderr(), "No releases found.")
		default:
			err = errors.Join(err, printStatuses(cmd.OutOrStdout(), statuses))
		}
		return err
	}
	return cmd
}

// releaseStatus adds what the release's operator reports, to one who may read that.
type releaseStatus struct {
	*release.Status

	OperatorConditions []metav1.Condition `json:"operatorConditions,omitempty"`
}

func readStatus(ctx context.Context, runner *release.Runner, spec release.Spec) (*releaseStatus, error) {
	status, err := runner.Status(ctx, spec.Namespace, spec.Name)
	if err != nil {
		return nil, err
	}
	shown := &releaseStatus{Status: status}
	if status.Operator != "" {
		shown.OperatorConditions, _ = operator.Conditions(ctx, runner.Cluster, status.Operator)
	}
	return shown, nil
}

func chooseReleases(ctx context.Context, runner *release.Runner, namespace string, names []string) ([]release.Spec, error) {
	if namespace != "" && len(names) > 0 {
		return []release.Spec{{Name: names[0], Namespace: namespace}}, nil
	}
	summaries, err := runner.List(ctx, namespace)
	var specs []release.Spec
	for _, summary := range summaries {
		if len(names) == 0 || summary.Name == names[0] {
			specs = append(specs, release.Spec{Name: summary.Name, Namespace: summary.Namespace})
		}
	}
	return specs, err
}

func printStatuses(w io.Writer, statuses []*releaseStatus) error {
	table := newTable(w, "NAMESPACE\tNAME\tREVISION\tSTATE\tHEALTH\tDRIFT\tCHART")
	for _, s := range statuses {
		state, health, drift := string(s.State), "healthy", "none"
		if s.Suspended {
			state += ", suspended"
		}
		if !s.Healthy {
			awaited := slices.DeleteFunc(slices.Clone(s.Unhealthy), func(object apply.Health) bool { return object.NoWait })
			health = fmt.Sprintf("%d unhealthy", len(awaited))
		}
		if len(s.Drifted) > 0 {
			drift = fmt.Sprintf("%d drifted", len(s.Drifted))
		}
		revision := strconv.Itoa(s.Revision)
		if s.State == release.Deleted {
			revision, health, drift = "-", "-", "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Namespace, s.Name, revision, state, health, drift, s.Chart)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, s := range statuses {
		if lines := details(s); len(lines) > 0 {
			fmt.Fprintf(w, "\n%s/%s:\n  %s\n", s.Namespace, s.Name, strings.Join(lines, "\n  "))
		}
	}
	return nil
}

func details(s *releaseStatus) (lines []string) {
	if s.Operator != "" {
		lines = append(lines, "operator: "+s.Operator)
	}
	for _, condition := range s.OperatorConditions {
		if condition.Message != "" { // One that is as expected has none.
			lines = append(lines, fmt.Sprintf("operator: %s is %s: %s", condition.Type, condition.Status, strings.ReplaceAll(condition.Message, "\n", "\n    ")))
		}
	}
	if s.State == release.Failed {
		lines = append(lines, "failed: "+s.Note)
	}
	for _, health := range s.Unhealthy {
		label := "unhealthy"
		if health.NoWait {
			label = "not awaited"
		}
		lines = append(lines, fmt.Sprintf("%s: %s: %s", label, health.ID, health.Message))
	}
	for _, id := range s.Drifted {
		lines = append(lines, "drifted: "+id.String())
	}
	for _, id := range s.Kept {
		lines = append(lines, "kept: "+id.String())
	}
	for _, withheld := range s.Withheld {
		lines = append(lines, "trafficDistribution withheld: "+withheld)
	}
	return append(lines, s.Members...)
}
