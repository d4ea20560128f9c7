package operator

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

const (
	// healthDebounce batches the many status updates of a rollout into one read.
	healthDebounce = 250 * time.Millisecond
	// listedPerRead is about how many objects of a list cost as much as one GET.
	listedPerRead = 8
	// membersInterval is how often etcd's members are polled, since no watch shows an etcd alarm.
	membersInterval = 15 * time.Second
	// membersTimeout allows for members that do not answer.
	membersTimeout = time.Minute
)

// healthTracker knows which of a release's objects are unhealthy. It reads an object again only after a watch event or
// an apply has touched it.
type healthTracker struct {
	unhealthy map[manifest.ID]apply.Health
	notBefore time.Time
	failed    bool
	readiness apply.Readiness

	memberships []apply.Membership
	// membersDue is zero for a release that has no members.
	membersDue time.Time
}

// due returns when refresh next has something to read.
func (h *healthTracker) due(objects *objectTracker) time.Time {
	if len(objects.touched) == 0 {
		return h.membersDue
	}
	return earliest(h.notBefore, h.membersDue)
}

// refresh reads the health of the touched objects, and of etcd's members, if that is due.
func (h *healthTracker) refresh(ctx context.Context, w *worker) {
	objects := w.objects
	maps.DeleteFunc(h.unhealthy, func(id manifest.ID, _ apply.Health) bool { return objects.entries[id] == nil })
	namespace, name := w.key.split()
	reader := &apply.Applier{
		Cluster: w.client, API: w.task.cluster.api, Namespace: namespace, Name: name,
		Readiness: h.readiness, Resizers: w.runner.Resizers,
	}
	h.refreshMembers(ctx, reader, objects)
	if len(objects.touched) == 0 || time.Now().Before(h.notBefore) {
		return
	}
	var touched apply.Inventory
	for id := range objects.touched {
		if entry := objects.entries[id]; entry != nil {
			touched = append(touched, *entry)
		}
	}

	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := readUnhealthy(request, reader, touched, len(objects.entries))
	if err != nil {
		if !h.failed && ctx.Err() == nil {
			w.log.Warn("cannot read the health of the release", "error", err)
		}
		h.failed = true
		h.notBefore = time.Now().Add(discoveryInterval)
		return
	}
	maps.DeleteFunc(h.unhealthy, func(id manifest.ID, _ apply.Health) bool { return objects.touched[id] })
	for _, health := range slices.DeleteFunc(found, func(health apply.Health) bool { return health.NoWait }) {
		// Drop the message. An object's status may quote a Secret value that this reader has not learned to mask.
		h.unhealthy[health.ID] = apply.Health{ID: health.ID, Failed: health.Failed, Down: health.Down}
	}
	clear(objects.touched)
	h.failed = false
	h.notBefore = time.Now().Add(healthDebounce)
}

// readUnhealthy reads the entries one by one if they are a small part of the release's total. Given several entries,
// [apply.Applier.Unhealthy] would list all the objects of their kind.
func readUnhealthy(ctx context.Context, reader *apply.Applier, entries apply.Inventory, total int) ([]apply.Health, error) {
	if len(entries)*listedPerRead > total {
		return reader.Unhealthy(ctx, entries)
	}
	found, err := parallel.Map(entries, func(entry apply.Entry) ([]apply.Health, error) { return reader.Unhealthy(ctx, apply.Inventory{entry}) })
	return slices.Concat(found...), err
}

// refreshMembers polls etcd's members when the interval has passed, or when their StatefulSet is about to be read.
func (h *healthTracker) refreshMembers(ctx context.Context, reader *apply.Applier, objects *objectTracker) {
	var sets apply.Inventory
	touched := false
	for _, entry := range objects.etcdSets {
		sets = append(sets, *entry)
		touched = touched || objects.touched[entry.ID]
	}
	if len(sets) == 0 {
		h.memberships = nil
		h.membersDue = time.Time{}
		return
	}
	now := time.Now()
	aboutToBeRead := touched && !now.Before(h.notBefore)
	if now.Before(h.membersDue) && !aboutToBeRead {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, membersTimeout)
	defer cancel()
	h.memberships = reader.Memberships(ctx, sets)
	h.membersDue = time.Now().Add(membersInterval)
}

// current returns the unhealthy objects. checked is false if some touched objects have not been read yet.
func (h *healthTracker) current(objects *objectTracker) (checked bool, unhealthy []apply.Health) {
	unhealthy = slices.SortedFunc(maps.Values(h.unhealthy), func(a, b apply.Health) int { return a.Compare(b.ID) })
	unhealthy = h.readiness.WithProblems(unhealthy, h.memberships)
	return len(objects.touched) == 0, slices.DeleteFunc(unhealthy, func(health apply.Health) bool { return health.NoWait })
}
