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

// scope is what one watch covers.
type scope struct {
	resource  cluster.Resource
	namespace string
}

// objects watches the metadata of one release's objects, by their label, and tells which have drifted.
// Only its worker calls its methods.
type objects struct {
	shared           *sharedWatches
	release, manager string
	changed          signal
	watches          watches[scope]

	entries map[manifest.ID]*apply.Entry
	// withMembers are the entries of StatefulSets that have a membership.
	withMembers []*apply.Entry
	related     []relatedObject

	drifted map[manifest.ID]bool
	// suspects may have drifted, and metadata cannot tell: a new generation may have moved an object's containers, say.
	suspects    map[manifest.ID]bool
	generations map[manifest.ID]int64
	// touched holds the objects whose health may have changed.
	touched map[manifest.ID]bool
	// membersChanged is set when a member may have come or gone, which may allow the next step.
	membersChanged bool

	// Sightings wait here to be judged, since during an apply the inventory is out of date.
	mutex sync.Mutex
	seen  map[scope]*batch
}

type batch struct {
	objects  map[string]*metadata
	complete bool
}

func newObjects(shared *sharedWatches, namespace, name string) *objects {
	return &objects{
		shared: shared, release: name, manager: apply.FieldManager(namespace, name), changed: newSignal(),
		watches: watches[scope]{}, drifted: map[manifest.ID]bool{}, touched: map[manifest.ID]bool{},
		suspects: map[manifest.ID]bool{}, generations: map[manifest.ID]int64{},
	}
}

// follow watches the objects of this inventory from now on, until ctx ends.
func (o *objects) follow(ctx context.Context, api *cluster.API, inventory apply.Inventory) {
	entries, scopes := make(map[manifest.ID]*apply.Entry, len(inventory)), map[scope]bool{}
	related := []relatedObject{}
	o.withMembers = nil
	for i, entry := range inventory {
		if entry.Role != apply.Applied {
			continue
		}
		entries[entry.ID] = &inventory[i]
		if entry.Membership != "" {
			o.withMembers = append(o.withMembers, &inventory[i])
		}
		if was := o.entries[entry.ID]; was == nil || was.Hash != entry.Hash || was.UID != entry.UID {
			o.touched[entry.ID] = true
		}
		// Metadata is the same in every version.
		if resource, served := api.Resource(entry.GroupKind().WithVersion("")); served {
			scopes[scope{resource, entry.Namespace}] = true
			related = append(related, relatedObject{entry.Group, resource.Resource, entry.Namespace, entry.Name})
		}
	}
	o.entries, o.related = entries, mostRelated(related)
	maps.DeleteFunc(o.drifted, func(id manifest.ID, _ bool) bool { return entries[id] == nil })
	maps.DeleteFunc(o.generations, func(id manifest.ID, _ int64) bool { return entries[id] == nil })
	o.watches.keep(ctx, scopes, o.watch)
}

// update takes in the entries that a repair has changed.
func (o *objects) update(entries apply.Inventory) {
	for _, entry := range entries {
		if followed := o.entries[entry.ID]; followed != nil {
			*followed = entry
		}
	}
}

func (o *objects) suspect(ids ...manifest.ID) {
	for _, id := range ids {
		o.suspects[id] = true
	}
}

func (o *objects) watch(ctx context.Context, where scope) {
	value := o.release
	if where.kind() == (schema.GroupKind{Kind: "Namespace"}) {
		value = "" // Releases may share one.
	}
	o.shared.subscribe(ctx, topic{where.resource.GroupVersionResource, where.namespace, apply.ReleaseLabel}, value, func(seen map[string]*metadata, complete bool) {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		defer o.changed.notify()
		if o.seen == nil {
			o.seen = map[scope]*batch{}
		}
		if complete || o.seen[where] == nil {
			o.seen[where] = &batch{seen, complete}
			return
		}
		for name, live := range seen {
			o.seen[where].objects[name] = live
		}
	})
}

func (s scope) kind() schema.GroupKind {
	return schema.GroupKind{Group: s.resource.Group, Kind: s.resource.Kind}
}

// judge holds what has been seen against the inventory.
func (o *objects) judge() {
	o.mutex.Lock()
	seen := o.seen
	o.seen = nil
	o.mutex.Unlock()

	for where, batch := range seen {
		if batch.complete {
			for id := range o.entries {
				if id.GroupKind() == where.kind() && id.Namespace == where.namespace && batch.objects[id.Name] == nil {
					batch.objects[id.Name] = nil
				}
			}
		}
		for name, live := range batch.objects {
			o.note(manifest.ID{Group: where.resource.Group, Kind: where.resource.Kind, Namespace: where.namespace, Name: name}, live)
		}
	}
}

func (o *objects) note(id manifest.ID, live *metadata) {
	entry := o.entries[id]
	if entry == nil {
		return
	}
	var object metav1.Object // nil, where a nil pointer in it would not be
	if live != nil {
		object = live
	}
	o.touched[id] = true
	o.membersChanged = o.membersChanged || entry.Membership != ""
	if entry.MayBeReordered(object) && o.generations[id] != object.GetGeneration() {
		o.suspects[id], o.generations[id] = true, object.GetGeneration()
	}
	delete(o.drifted, id)
	if !entry.Intact(o.manager, object) {
		o.drifted[id] = true
	}
}
