package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

const (
	// fewObjects are cheaper to get one by one than to find among all of their kind.
	fewObjects = 8
	pageSize   = 2000
)

var errUnavailable = apierrors.NewServiceUnavailable("its API is unavailable")

type sighting struct {
	id    manifest.ID
	state liveState
}

// batch is objects that one request may cover.
type batch struct {
	scope

	ids []manifest.ID
}

// readStates reads the metadata of the entries' objects. With labelled, they are expected to have the release's label.
func (a *Applier) readStates(ctx context.Context, entries []Entry, labelled bool) (map[manifest.ID]liveState, error) {
	states := make(map[manifest.ID]liveState, len(entries))
	wanted := map[scope][]manifest.ID{}
	for _, entry := range entries {
		resource, served := a.resourceFor(entry)
		where := scope{resource, entry.Namespace}
		switch {
		case served:
			wanted[where] = append(wanted[where], entry.ID)
		case a.API.Unavailable(entry.Group):
			states[entry.ID] = liveState{unknown: errUnavailable}
		default:
			states[entry.ID] = liveState{}
		}
	}
	var batches []batch
	for where, ids := range wanted {
		if len(ids) > fewObjects || labelled && len(ids) > 1 {
			batches = append(batches, batch{where, ids})
		} else {
			batches = append(batches, batch{where, ids}.singles()...)
		}
	}

	found, err := collect(ctx, batches, func(b batch) ([]sighting, error) {
		if len(b.ids) == 1 {
			return a.getStates(ctx, b)
		}
		return a.listStates(ctx, b, labelled), nil
	})
	if err != nil {
		return nil, err
	}
	for _, one := range slices.Concat(found...) {
		states[one.id] = one.state
	}

	// What a list could not settle is read object by object.
	var rest []batch
	for _, b := range batches {
		b.ids = filter(b.ids, func(id manifest.ID) bool {
			_, known := states[id]
			return !known
		})
		rest = append(rest, b.singles()...)
	}
	found, err = collect(ctx, rest, func(b batch) ([]sighting, error) { return a.getStates(ctx, b) })
	for _, one := range slices.Concat(found...) {
		states[one.id] = one.state
	}
	return states, err
}

func (b batch) singles() []batch {
	var singles []batch
	for _, id := range b.ids {
		singles = append(singles, batch{b.scope, []manifest.ID{id}})
	}
	return singles
}

// listStates returns what a list shows of the batch's objects. A list that fails shows nothing, whatever the reason:
// the user may not list, a proxy does not pass lists of metadata, or one object of the kind cannot be converted.
func (a *Applier) listStates(ctx context.Context, b batch, labelled bool) []sighting {
	missing := make(map[string]manifest.ID, len(b.ids))
	for _, id := range b.ids {
		missing[id.Name] = id
	}
	options := metav1.ListOptions{Limit: pageSize}
	if labelled {
		// With a limit, an older apiserver would go to etcd page by page. A release bounds this list.
		options = metav1.ListOptions{LabelSelector: a.owner().selector(b.kind())}
	}
	var found []sighting
	for more := true; more; more = options.Continue != "" {
		page, err := a.metadata(b.resource, b.namespace).List(ctx, options)
		if err != nil {
			return found
		}
		for _, live := range page.Items {
			if id, wanted := missing[live.Name]; wanted {
				found = append(found, sighting{id, liveState{meta: &live, resource: b.resource}})
				delete(missing, live.Name)
			}
		}
		options.Continue = page.Continue
	}

	b.ids = filter(b.ids, func(id manifest.ID) bool { return missing[id.Name] == id })
	switch {
	case !labelled:
		for _, id := range b.ids {
			found = append(found, sighting{id, liveState{resource: b.resource}})
		}
	case len(b.ids) > fewObjects: // They may only have lost the label.
		found = append(found, a.listStates(ctx, b, false)...)
	}
	return found
}

func (a *Applier) getStates(ctx context.Context, single batch) ([]sighting, error) {
	id := single.ids[0]
	state, err := a.getState(ctx, single.resource, id)
	return []sighting{{id, state}}, objectError(id, "", err)
}

// getState reads one object's metadata. That is the same in every version, and the version in which a custom resource
// is stored needs no conversion webhook.
func (a *Applier) getState(ctx context.Context, resource cluster.Resource, id manifest.ID) (liveState, error) {
	others := filter(a.API.Resources(id.GroupKind()), func(other cluster.Resource) bool { return other != resource })
	var failure error
	for _, version := range append([]cluster.Resource{resource}, others...) {
		live, err := a.metadata(version, id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		kind := apierr.Classify(err)
		if kind == apierr.Unserved { // A version that has just been added says nothing of the object.
			continue
		} else if err == nil || apierrors.IsNotFound(err) {
			return liveState{meta: live, resource: version}, nil
		}
		failure = err
		if kind != apierr.WebhookDown {
			break
		}
	}
	if failure == nil { // The kind is served in no version, so there is no object of it.
		return liveState{resource: resource}, nil
	}
	// What one custom API cannot tell must not stop the rest, which may hold its cure.
	if isPassing(failure) && !kinds.BuiltIn(id.GroupKind()) && ctx.Err() == nil {
		return liveState{resource: resource, unknown: failure}, nil
	}
	return liveState{}, failure
}
