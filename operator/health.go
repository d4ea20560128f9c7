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
	// healthGap gathers the many status updates of a rollout into one read.
	healthGap = 250 * time.Millisecond
	// listedPerRead is about how many objects of a list cost as much as one that is read alone.
	listedPerRead = 8
	// membersInterval is how often members are asked, since no watch shows an alarm.
	membersInterval = 15 * time.Second
	// membersTimeout allows for members that do not answer.
	membersTimeout = time.Minute
)

// health is which of a release's objects are unhealthy. Only those that a watch or an apply has touched are read again.
type health struct {
	unhealthy map[manifest.ID]apply.Health
	next      time.Time
	failed    bool
	readiness apply.Readiness

	memberships []apply.Membership
	// membersDue is zero for a release that has no members.
	membersDue time.Time
}

// due returns when there is next something to read.
func (h *health) due(objects *objects) time.Time {
	if len(objects.touched) == 0 {
		return h.membersDue
	}
	return earliest(h.next, h.membersDue)
}

func (h *health) check(ctx context.Context, w *worker) {
	objects := w.objects
	maps.DeleteFunc(h.unhealthy, func(id manifest.ID, _ apply.Health) bool { return objects.entries[id] == nil })
	namespace, name := w.key.split()
	reader := &apply.Applier{
		Cluster: w.client, API: w.task.cluster.api, Namespace: namespace, Name: name,
		Readiness: h.readiness, Resizers: w.runner.Resizers,
	}
	h.checkMembers(ctx, reader, objects)
	if len(objects.touched) == 0 || time.Now().Before(h.next) {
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
	found, err := unhealthyAmong(request, reader, touched, len(objects.entries))
	if err != nil {
		if !h.failed && ctx.Err() == nil {
			w.log.Warn("cannot read the health of the release", "error", err)
		}
		h.failed, h.next = true, time.Now().Add(discoveryInterval)
		return
	}
	maps.DeleteFunc(h.unhealthy, func(id manifest.ID, _ apply.Health) bool { return objects.touched[id] })
	for _, one := range slices.DeleteFunc(found, func(one apply.Health) bool { return one.NoWait }) {
		// An object's own words may quote a Secret that this reader does not know to mask.
		h.unhealthy[one.ID] = apply.Health{ID: one.ID, Failed: one.Failed, Down: one.Down}
	}
	clear(objects.touched)
	h.failed, h.next = false, time.Now().Add(healthGap)
}

// unhealthyAmong reads a few objects of a large release one by one. Several at once would be found in a list of all of their kind.
func unhealthyAmong(ctx context.Context, reader *apply.Applier, entries apply.Inventory, total int) ([]apply.Health, error) {
	if len(entries)*listedPerRead > total {
		return reader.Unhealthy(ctx, entries)
	}
	found, err := parallel.Map(entries, func(entry apply.Entry) ([]apply.Health, error) { return reader.Unhealthy(ctx, apply.Inventory{entry}) })
	return slices.Concat(found...), err
}

// checkMembers asks the members when it is time, or when their StatefulSet is about to be read.
func (h *health) checkMembers(ctx context.Context, reader *apply.Applier, objects *objects) {
	var sets apply.Inventory
	touched := false
	for _, entry := range objects.withMembers {
		sets, touched = append(sets, *entry), touched || objects.touched[entry.ID]
	}
	if len(sets) == 0 {
		h.memberships, h.membersDue = nil, time.Time{}
	} else if now := time.Now(); !now.Before(h.membersDue) || touched && !now.Before(h.next) {
		ctx, cancel := context.WithTimeout(ctx, membersTimeout)
		defer cancel()
		h.memberships = reader.Memberships(ctx, sets)
		h.membersDue = time.Now().Add(membersInterval)
	}
}

// current returns the unhealthy objects, and whether that is up to date.
func (h *health) current(objects *objects) (checked bool, unhealthy []apply.Health) {
	unhealthy = slices.SortedFunc(maps.Values(h.unhealthy), func(a, b apply.Health) int { return a.Compare(b.ID) })
	unhealthy = h.readiness.WithProblems(unhealthy, h.memberships)
	return len(objects.touched) == 0, slices.DeleteFunc(unhealthy, func(one apply.Health) bool { return one.NoWait })
}
