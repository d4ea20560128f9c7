package apply

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// Survey is a snapshot of the live metadata of a release's objects. It is immutable.
type Survey struct {
	owner     owner
	server    string
	inventory Inventory
	states    map[manifest.ID]liveState
}

// liveState is what a survey found out about one object: it exists, it is absent, or it could not be read.
type liveState struct {
	// meta is nil if the object is absent or could not be read.
	meta *metav1.PartialObjectMetadata
	// resource is the API version through which the object was read.
	resource cluster.Resource
	// readErr is set if the object could not be read. Such an object must not be treated as absent.
	readErr error

	// knownIntact is set if the survey has found that the object matches its inventory entry.
	knownIntact bool
	// reordered is set if someone has changed the order of the chart's items in a list.
	reordered bool
	// brokenPods are the pods that block a StatefulSet's rollout.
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
	needFullRead := filter(applied, func(entry Entry) bool {
		state := states[entry.ID]
		return state.exists() && entry.Role == Applied && (entry.MayBeReordered(state.meta) || entry.GroupKind() == kindStatefulSet)
	})
	inspected, err := collectSuccesses(ctx, needFullRead, func(entry Entry) (liveState, error) {
		state, err := a.inspectFullObject(ctx, entry, states[entry.ID])
		return state, objectError(entry.ID, "", err)
	})
	if err != nil {
		return nil, err
	}
	for i, entry := range needFullRead {
		states[entry.ID] = inspected[i]
	}
	// Drifted, Settled and Plan all ask whether each object is intact, which takes decoding and hashing its managedFields.
	intact, err := parallel.Map(applied, func(entry Entry) (bool, error) { return states[entry.ID].isIntact(entry, a.owner()), nil })
	if err != nil {
		return nil, err
	}
	for i, entry := range applied {
		state := states[entry.ID]
		state.knownIntact = intact[i]
		states[entry.ID] = state
	}
	return &Survey{owner: a.owner(), server: a.API.Version, inventory: inventory, states: states}, nil
}

// inspectFullObject reads the whole object, to find what metadata does not show: reordered lists and a StatefulSet's
// broken pods.
func (a *Applier) inspectFullObject(ctx context.Context, entry Entry, state liveState) (liveState, error) {
	live, err := a.getObject(ctx, state.resource, entry.ID)
	if err != nil {
		return state, cluster.IgnoreNotFound(err)
	}
	if entry.MayBeReordered(live) {
		state.reordered = fields.OrderHash(live, fields.OwnedBy(live.GetManagedFields(), a.owner().manager())) != entry.Order
	}
	if entry.GroupKind() == kindStatefulSet && a.owner().owns(live, entry) {
		state.brokenPods = a.listBrokenPods(ctx, live)
	}
	return state, nil
}

// Drifted lists the objects that are not as the last apply left them.
func (s *Survey) Drifted() []manifest.ID {
	var drifted []manifest.ID
	for _, entry := range s.inventory {
		if !s.states[entry.ID].isIntact(entry, s.owner) {
			drifted = append(drifted, entry.ID)
		}
	}
	return drifted
}

// Inherits reports whether any object of the Helm release that is being adopted exists and still belongs to Helm.
func (s *Survey) Inherits() bool {
	return slices.ContainsFunc(s.inventory, func(entry Entry) bool {
		live := s.states[entry.ID].meta
		return live != nil && s.owner.inherits(live, entry)
	})
}

// Settled reports whether applying the same objects again is certain to change nothing.
func (s *Survey) Settled(now time.Time) bool {
	return !slices.ContainsFunc(s.inventory, func(entry Entry) bool {
		state := s.states[entry.ID]
		hasResizer := entry.Membership != "" && entry.Role == Applied // Only the Resizer can tell whether it has work to do.
		return hasResizer || entry.needsRecheck(now, s.server) || !state.isIntact(entry, s.owner) || len(state.brokenPods) > 0
	})
}

// isIntact reports whether the object is as the last apply left it. An applied object that cannot be read is assumed to
// be.
func (s liveState) isIntact(entry Entry, release owner) bool {
	switch {
	case s.knownIntact, s.readErr != nil && entry.Hash != "":
		return true
	case s.meta == nil:
		return entry.Intact(release.manager(), nil)
	default:
		return !s.reordered && entry.Intact(release.manager(), s.meta)
	}
}
