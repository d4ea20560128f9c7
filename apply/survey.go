package apply

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// Survey is the live metadata of a release's objects. It never changes.
type Survey struct {
	owner     owner
	server    string
	inventory Inventory
	states    map[manifest.ID]liveState
}

// liveState is what a survey has learnt of one object: that it exists, that it is absent, or neither.
type liveState struct {
	// meta is nil for an object that is absent or unknown.
	meta *metav1.PartialObjectMetadata
	// resource is the one through which it could be read.
	resource cluster.Resource
	// unknown says why it could not be read. Unknown is not absent.
	unknown error

	// reordered is set where someone has moved items of ours within a list.
	reordered bool
	// brokenPods hold up a StatefulSet's rollout.
	brokenPods []corev1.Pod
}

func (s liveState) exists() bool {
	return s.meta != nil && s.meta.DeletionTimestamp == nil
}

// Survey reads the metadata of the inventory's objects, with one list for each kind and namespace.
func (a *Applier) Survey(ctx context.Context, inventory Inventory) (*Survey, error) {
	applied := filter(inventory, func(entry Entry) bool { return entry.Role != Hooked && entry.Role != Kept })
	states, err := a.readStates(ctx, applied, true)
	if err != nil {
		return nil, err
	}
	doubtful := filter(applied, func(entry Entry) bool {
		state := states[entry.ID]
		return state.exists() && entry.Role == Applied && (entry.MayBeReordered(state.meta) || entry.GroupKind() == kindStatefulSet)
	})
	inspected, err := collect(ctx, doubtful, func(entry Entry) (sighting, error) {
		state, err := a.inspect(ctx, entry, states[entry.ID])
		return sighting{entry.ID, state}, objectError(entry.ID, "", err)
	})
	if err != nil {
		return nil, err
	}
	for _, one := range inspected {
		states[one.id] = one.state
	}
	return &Survey{owner: a.owner(), server: a.API.Version, inventory: inventory, states: states}, nil
}

// inspect reads an object whole, for what its metadata cannot tell.
func (a *Applier) inspect(ctx context.Context, entry Entry, state liveState) (liveState, error) {
	live, err := a.get(ctx, state.resource, entry.ID)
	if err != nil {
		return state, cluster.IgnoreNotFound(err)
	}
	if entry.MayBeReordered(live) {
		state.reordered = fields.Order(live, fields.OwnedBy(live.GetManagedFields(), a.owner().manager())) != entry.Order
	}
	if entry.GroupKind() == kindStatefulSet && a.owner().owns(live, entry) {
		state.brokenPods = a.brokenPodsOf(ctx, live)
	}
	return state, nil
}

// Drifted lists the objects that are not as the last apply left them.
func (s *Survey) Drifted() []manifest.ID {
	var drifted []manifest.ID
	for _, entry := range s.inventory {
		if !s.states[entry.ID].intact(entry, s.owner) {
			drifted = append(drifted, entry.ID)
		}
	}
	return drifted
}

// Inherits reports whether any inherited object exists, and is still Helm's.
func (s *Survey) Inherits() bool {
	return slices.ContainsFunc(s.inventory, func(entry Entry) bool {
		live := s.states[entry.ID].meta
		return live != nil && s.owner.inherits(live, entry)
	})
}

// Settled reports whether applying the same objects again is sure to do nothing.
func (s *Survey) Settled(now time.Time) bool {
	return !slices.ContainsFunc(s.inventory, func(entry Entry) bool {
		state := s.states[entry.ID]
		return entry.needsRecheck(now, s.server) || entry.Membership != "" && entry.Role == Applied ||
			!state.intact(entry, s.owner) || len(state.brokenPods) > 0
	})
}

func (s liveState) intact(entry Entry, release owner) bool {
	switch {
	case s.unknown != nil && entry.Hash != "":
		return true
	case s.meta == nil:
		return entry.Intact(release.manager(), nil)
	default:
		return !s.reordered && entry.Intact(release.manager(), s.meta)
	}
}
