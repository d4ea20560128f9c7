package apply

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

const (
	// maxIndividualGets is the number of objects up to which separate gets are cheaper than listing all objects of
	// their kind.
	maxIndividualGets = 8
	pageSize          = 2000
)

var errUnavailable = apierrors.NewServiceUnavailable("its API is unavailable")

// readBatch holds the objects that one list request could cover.
type readBatch struct {
	scope

	ids []manifest.ID
}

// readStates reads the metadata of the entries' objects. If labelled is set, the objects are expected to have the release
// label, which makes a list cheap even where the namespace has many other objects.
func (a *Applier) readStates(ctx context.Context, entries []Entry, labelled bool) (map[manifest.ID]liveState, error) {
	states := make(map[manifest.ID]liveState, len(entries))
	byScope := map[scope][]manifest.ID{}
	for _, entry := range entries {
		resource, served := a.resourceFor(entry)
		where := scope{resource, entry.Namespace}
		switch {
		case served:
			byScope[where] = append(byScope[where], entry.ID)
		case a.API.Unavailable(entry.Group):
			states[entry.ID] = liveState{readErr: errUnavailable}
		default:
			states[entry.ID] = liveState{}
		}
	}
	var reads []readBatch
	for where, ids := range byScope {
		batch := readBatch{where, ids}
		if batch.isWorthListing(labelled) {
			reads = append(reads, batch)
		} else {
			reads = append(reads, batch.split()...)
		}
	}

	// The objects that a list leaves undecided are read individually in a second round. A get always decides.
	for len(reads) > 0 {
		results, err := collectSuccesses(ctx, reads, func(batch readBatch) (map[manifest.ID]liveState, error) {
			return a.readBatchStates(ctx, batch, labelled)
		})
		if err != nil {
			return nil, err
		}
		var undecided []readBatch
		for i, found := range results {
			maps.Copy(states, found)
			undecided = append(undecided, reads[i].without(found).split()...)
		}
		reads = undecided
	}
	return states, nil
}

// isWorthListing reports whether one list is likely to be faster than a get for each object.
func (b readBatch) isWorthListing(labelled bool) bool {
	if b.kind() == kinds.CRD {
		// A list that is served from etcd decodes every CRD of the cluster in turn, whatever its selector, and CRDs are large.
		return len(b.ids) > concurrency
	}
	return labelled || len(b.ids) > maxIndividualGets
}

// split returns a batch for each object.
func (b readBatch) split() []readBatch {
	var singles []readBatch
	for _, id := range b.ids {
		singles = append(singles, readBatch{b.scope, []manifest.ID{id}})
	}
	return singles
}

// without returns the batch without the objects that have been found.
func (b readBatch) without(found map[manifest.ID]liveState) readBatch {
	return readBatch{b.scope, filter(b.ids, func(id manifest.ID) bool {
		_, known := found[id]
		return !known
	})}
}

func (b readBatch) allAbsent() map[manifest.ID]liveState {
	states := make(map[manifest.ID]liveState, len(b.ids))
	for _, id := range b.ids {
		states[id] = liveState{resource: b.resource}
	}
	return states
}

// readBatchStates uses a get for one object, and a list for several.
func (a *Applier) readBatchStates(ctx context.Context, b readBatch, labelled bool) (map[manifest.ID]liveState, error) {
	if len(b.ids) > 1 {
		return a.listStates(ctx, b, labelled), nil
	}
	id := b.ids[0]
	state, err := a.getState(ctx, b.resource, id)
	return map[manifest.ID]liveState{id: state}, objectError(id, "", err)
}

// listStates returns the states that a list can establish for the batch's objects. A failed list is not an error, because
// gets may still work: the user may not be allowed to list, a proxy may reject metadata lists, or an unrelated object of
// the same kind may fail conversion.
func (a *Applier) listStates(ctx context.Context, b readBatch, labelled bool) map[manifest.ID]liveState {
	byName := make(map[string]manifest.ID, len(b.ids))
	for _, id := range b.ids {
		byName[id.Name] = id
	}
	options := metav1.ListOptions{Limit: pageSize}
	if labelled {
		// The size of the release bounds this list. With a limit, an older apiserver would bypass its cache and page through etcd.
		options = metav1.ListOptions{LabelSelector: a.owner().selector(b.kind())}
	}
	found := make(map[manifest.ID]liveState, len(b.ids))
	for more := true; more; more = options.Continue != "" {
		page, err := a.metadataClient(b.resource, b.namespace).List(ctx, options)
		if apierr.Classify(err) == apierr.Unserved && len(a.API.Resources(b.kind())) == 0 {
			// Discovery and the list agree that the kind does not exist, as before its CRD is installed.
			return b.allAbsent()
		}
		if err != nil {
			return found
		}
		for _, live := range page.Items {
			if id, wanted := byName[live.Name]; wanted {
				found[id] = liveState{meta: &live, resource: b.resource}
			}
		}
		options.Continue = page.Continue
	}

	missing := b.without(found)
	switch {
	case !labelled: // The list was complete, so these objects do not exist.
		maps.Copy(found, missing.allAbsent())
	case len(missing.ids) > maxIndividualGets: // They may exist without the label.
		maps.Copy(found, a.listStates(ctx, missing, false))
	}
	return found
}

// getState reads one object's metadata. If the conversion webhook is down, it tries the other API versions: the
// metadata is the same in all of them, and reading the storage version needs no conversion.
func (a *Applier) getState(ctx context.Context, resource cluster.Resource, id manifest.ID) (liveState, error) {
	others := filter(a.API.Resources(id.GroupKind()), func(other cluster.Resource) bool { return other != resource })
	var failure error
	for _, version := range append([]cluster.Resource{resource}, others...) {
		live, err := a.metadataClient(version, id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		kind := apierr.Classify(err)
		if kind == apierr.Unserved { // This version may have just been added to the CRD.
			continue
		}
		if err == nil || apierrors.IsNotFound(err) {
			return liveState{meta: live, resource: version}, nil
		}
		failure = err
		if kind != apierr.WebhookDown {
			break
		}
	}
	if failure == nil { // No version of the kind is served, so the object cannot exist.
		return liveState{resource: resource}, nil
	}
	// A custom API that is down must not fail the whole apply, because the apply may be what fixes it.
	if isTemporary(failure) && !kinds.BuiltIn(id.GroupKind()) && ctx.Err() == nil {
		return liveState{resource: resource, readErr: failure}, nil
	}
	return liveState{}, failure
}
