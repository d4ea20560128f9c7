package operator

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// healthGap gathers the many status updates of a rollout into one read.
const healthGap = 250 * time.Millisecond

// health is which of a release's objects are unhealthy. Only those that a watch or an apply has touched are read again.
type health struct {
	unhealthy map[manifest.ID]apply.Health
	next      time.Time
	failed    bool
}

// due returns when there is next something to read.
func (h *health) due(objects *objects) time.Time {
	if len(objects.touched) == 0 {
		return time.Time{}
	}
	return h.next
}

func (h *health) check(ctx context.Context, w *worker) {
	objects := w.objects
	maps.DeleteFunc(h.unhealthy, func(id manifest.ID, _ apply.Health) bool { return objects.entries[id] == nil })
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
	namespace, name := w.key.split()
	reader := &apply.Applier{Cluster: w.client, API: w.task.cluster.api, Namespace: namespace, Name: name, Readiness: w.task.spec.Readiness()}
	found, err := reader.Unhealthy(request, touched)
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

// current returns the unhealthy objects, and whether that is up to date.
func (h *health) current(objects *objects) (checked bool, unhealthy []apply.Health) {
	return len(objects.touched) == 0, slices.SortedFunc(maps.Values(h.unhealthy), func(a, b apply.Health) int { return a.Compare(b.ID) })
}
