package operator

import (
	"context"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// watchScope is what one watch covers.
type watchScope struct {
	resource  cluster.Resource
	namespace string
}

// objectTracker watches the metadata of one release's objects, selected by their label, and finds those that have
// drifted. Only the release's worker calls its methods.
type objectTracker struct {
	shared           *sharedWatches
	release, manager string
	changed          signal
	watches          watchSet[watchScope]

	entries map[manifest.ID]*apply.Entry
	// etcdSets are the entries of StatefulSets whose members topoform manages.
	etcdSets []*apply.Entry
	related  []relatedObject

	drifted map[manifest.ID]bool
	// suspects may have drifted in a way that metadata does not show, such as reordered containers. A repair reads them
	// in full. generations has the generation at which each was last suspected.
	suspects    map[manifest.ID]bool
	generations map[manifest.ID]int64
	// touched holds the objects whose health may have changed.
	touched map[manifest.ID]bool
	// etcdChanged is set when one of etcdSets has changed, which may allow the next step of a resize.
	etcdChanged bool

	// Watch events wait in pending until processEvents is called, because the inventory is out of date during an apply.
	mutex   sync.Mutex
	pending map[watchScope]*batch
}

type batch struct {
	objects  map[string]*metadata
	complete bool
}

func newObjectTracker(shared *sharedWatches, namespace, name string) *objectTracker {
	return &objectTracker{
		shared: shared, release: name, manager: apply.FieldManager(namespace, name), changed: newSignal(),
		watches: watchSet[watchScope]{}, drifted: map[manifest.ID]bool{}, touched: map[manifest.ID]bool{},
		suspects: map[manifest.ID]bool{}, generations: map[manifest.ID]int64{},
	}
}

// track replaces the inventory, and watches its objects until ctx ends.
func (t *objectTracker) track(ctx context.Context, api *cluster.API, inventory apply.Inventory) {
	entries, scopes := make(map[manifest.ID]*apply.Entry, len(inventory)), map[watchScope]bool{}
	related := []relatedObject{}
	t.etcdSets = nil
	for i, entry := range inventory {
		if entry.Role != apply.Applied {
			continue
		}
		entries[entry.ID] = &inventory[i]
		if entry.Membership != "" {
			t.etcdSets = append(t.etcdSets, &inventory[i])
		}
		if previous := t.entries[entry.ID]; previous == nil || previous.Hash != entry.Hash || previous.UID != entry.UID {
			t.touched[entry.ID] = true
		}
		// Metadata is the same in every version.
		if resource, served := api.Resource(entry.GroupKind().WithVersion("")); served {
			scopes[watchScope{resource, entry.Namespace}] = true
			related = append(related, relatedObject{entry.Group, resource.Resource, entry.Namespace, entry.Name})
		}
	}
	t.entries, t.related = entries, sortAndLimitRelated(related)
	maps.DeleteFunc(t.drifted, func(id manifest.ID, _ bool) bool { return entries[id] == nil })
	maps.DeleteFunc(t.generations, func(id manifest.ID, _ int64) bool { return entries[id] == nil })
	t.watches.sync(ctx, scopes, t.watch)
}

// updateEntries replaces the entries that a repair has changed.
func (t *objectTracker) updateEntries(entries apply.Inventory) {
	for _, entry := range entries {
		if tracked := t.entries[entry.ID]; tracked != nil {
			*tracked = entry
		}
	}
}

func (t *objectTracker) markSuspect(ids ...manifest.ID) {
	for _, id := range ids {
		t.suspects[id] = true
	}
}

func (t *objectTracker) watch(ctx context.Context, watched watchScope) {
	value := t.release
	if watched.kind() == (schema.GroupKind{Kind: "Namespace"}) {
		value = "" // Releases may share a Namespace, so its label has no release name.
	}
	labelled := topic{watched.resource.GroupVersionResource, watched.namespace, apply.ReleaseLabel}
	t.shared.subscribe(ctx, labelled, value, func(seen map[string]*metadata, complete bool) {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		defer t.changed.notify()
		if t.pending == nil {
			t.pending = map[watchScope]*batch{}
		}
		if complete || t.pending[watched] == nil {
			t.pending[watched] = &batch{seen, complete}
			return
		}
		maps.Copy(t.pending[watched].objects, seen)
	})
}

func (s watchScope) kind() schema.GroupKind {
	return schema.GroupKind{Group: s.resource.Group, Kind: s.resource.Kind}
}

// processEvents compares the pending watch events with the inventory.
func (t *objectTracker) processEvents() {
	t.mutex.Lock()
	pending := t.pending
	t.pending = nil
	t.mutex.Unlock()

	for watched, batch := range pending {
		if batch.complete {
			for id := range t.entries {
				if id.GroupKind() == watched.kind() && id.Namespace == watched.namespace && batch.objects[id.Name] == nil {
					// The list lacks this object, so treat it as deleted.
					batch.objects[id.Name] = nil
				}
			}
		}
		for name, live := range batch.objects {
			t.compareWithInventory(manifest.ID{Group: watched.resource.Group, Kind: watched.resource.Kind, Namespace: watched.namespace, Name: name}, live)
		}
	}
}

func (t *objectTracker) compareWithInventory(id manifest.ID, live *metadata) {
	entry := t.entries[id]
	if entry == nil {
		return
	}
	var object metav1.Object // An interface that holds a nil pointer would not be nil.
	if live != nil {
		object = live
	}
	t.touched[id] = true
	t.etcdChanged = t.etcdChanged || entry.Membership != ""
	if entry.MayBeReordered(object) && t.generations[id] != object.GetGeneration() {
		t.suspects[id] = true
		t.generations[id] = object.GetGeneration()
	}
	delete(t.drifted, id)
	if !entry.Intact(t.manager, object) {
		t.drifted[id] = true
	}
}
