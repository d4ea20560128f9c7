package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release/internal/store"
	"github.com/topoform/topoform/topology"
)

// Summary is what a release's record says of it.
type Summary struct {
	Name      string    `json:"name"`
	Namespace string    `json:"namespace"`
	Chart     string    `json:"chart,omitempty"`
	Revision  int       `json:"revision,omitempty"`
	State     State     `json:"state"`
	Note      string    `json:"note,omitempty"`
	Updated   time.Time `json:"updated,omitzero"`
	Suspended bool      `json:"suspended"`
	// Operator is namespace/name of the Lease of the operator that last applied the release.
	Operator string `json:"operator,omitempty"`
	// Facts are those that the release was last rendered for, or nil if it reads none.
	Facts *topology.Facts `json:"-"`

	listing Listing
}

// Status is a release as it is on the cluster now.
type Status struct {
	Summary

	Healthy   bool           `json:"healthy"`
	Unhealthy []apply.Health `json:"unhealthy,omitempty"`
	// Drifted lists the objects that someone has changed or deleted, or that an apply did not reach.
	Drifted []manifest.ID `json:"drifted,omitempty"`
	// Kept lists the objects that have left the chart and were not deleted.
	Kept []manifest.ID `json:"kept,omitempty"`
	// Withheld describes the Services that were applied without their trafficDistribution.
	Withheld []string `json:"withheld,omitempty"`
	// Memberships describes the members of each StatefulSet that has a resizer. Members is the same as lines of text.
	Memberships []apply.Membership `json:"memberships,omitempty"`
	Members     []string           `json:"members,omitempty"`

	Inventory apply.Inventory `json:"-"`
}

// List summarizes the releases of a namespace, or of all if it is empty.
func (r *Runner) List(ctx context.Context, namespace string) ([]Summary, error) {
	snapshots, err := store.List(ctx, r.Cluster, namespace)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(snapshots))
	for i, snapshot := range snapshots {
		namespace, name := snapshot.Release()
		if read, err := decodeSnapshot(snapshot); err == nil {
			summaries[i] = read.summary(namespace, name)
		} else { // A damaged record must not keep the other releases from being listed.
			summaries[i] = Summary{Name: name, Namespace: namespace, State: Failed, Note: err.Error()}
		}
	}
	slices.SortFunc(summaries, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return summaries, nil
}

func (r record) summary(namespace, name string) Summary {
	summary := Summary{Name: name, Namespace: namespace, State: Deleted, Suspended: r.Suspended, Operator: r.Operator, Facts: r.Facts, listing: r.Listing}
	if current := r.current(); r.hasRevision() {
		summary.Chart, summary.Revision, summary.Updated = current.Chart, current.Number, current.Time
		summary.State, summary.Note = current.State, current.Note
	}
	return summary
}

// Status reads a release's health and drift. It needs no chart, and writes nothing.
func (r *Runner) Status(ctx context.Context, namespace, name string) (*Status, error) {
	run, err := r.startRun(ctx, namespace, name, false)
	if err != nil {
		return nil, err
	}
	if !run.saved.Exists() {
		return nil, notFoundError(run.store)
	}
	inventory := run.saved.Inventory
	status := &Status{Summary: run.saved.summary(namespace, name), Inventory: inventory}
	for _, entry := range inventory {
		if entry.Role == apply.Kept {
			status.Kept = append(status.Kept, entry.ID)
		}
		if w := entry.Withheld; w != nil {
			status.Withheld = append(status.Withheld, fmt.Sprintf("%s: %s (%s), until %s", entry.ID, w.Value, w.Reason, w.Until.Format(time.RFC3339)))
		}
	}

	group, ctx := parallel.WithContext(ctx)
	group.Go(func() error {
		survey, err := run.applier.Survey(ctx, inventory)
		if err == nil {
			status.Drifted = survey.Drifted()
		}
		return err
	})
	group.Go(func() (err error) {
		status.Unhealthy, err = run.applier.Unhealthy(ctx, inventory)
		return err
	})
	group.Go(func() error {
		status.Memberships = run.applier.Memberships(ctx, inventory)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	status.Unhealthy = run.applier.Readiness.WithProblems(status.Unhealthy, status.Memberships)
	status.Healthy = !slices.ContainsFunc(status.Unhealthy, func(object apply.Health) bool { return !object.NoWait })
	for _, membership := range status.Memberships {
		status.Members = append(status.Members, membership.Lines(time.Now())...)
	}
	return status, nil
}
