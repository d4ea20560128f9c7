package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// Entry is what happens to one object.
type Entry struct {
	// Action is create, change, replace, resize, repair, prune, keep, hook or record for a plan, and add, change or
	// remove for two sets of manifests.
	Action string      `json:"action"`
	Object manifest.ID `json:"object"`
	Note   string      `json:"note,omitempty"`
	// Deferred says why the dry run of the change is deferred, or is empty.
	Deferred string  `json:"open,omitempty"`
	Fields   []Field `json:"fields,omitempty"`
}

// Summary counts the entries in one line, such as "2 to create, 1 to change."
func Summary(entries []Entry) string {
	counts := map[string]int{}
	actions := []string{"create", "add", "change", "replace", "resize", "repair", "prune", "remove", "keep", "hook", "record"}
	for _, entry := range entries {
		counts[entry.Action]++
		if !slices.Contains(actions, entry.Action) {
			actions = append(actions, entry.Action)
		}
	}
	var parts []string
	for _, action := range actions {
		switch count := counts[action]; {
		case count == 0:
		case action != "hook":
			parts = append(parts, fmt.Sprintf("%d to %s", count, action))
		case count == 1:
			parts = append(parts, "1 hook to run")
		default:
			parts = append(parts, fmt.Sprintf("%d hooks to run", count))
		}
	}
	if len(parts) == 0 {
		return "No changes."
	}
	return strings.Join(parts, ", ") + "."
}

// Objects compares two sets of manifests, in whatever order each has its objects. Objects that share
// an ID, as hooks may, are paired in order.
func Objects(before, after []*manifest.Object, masker *mask.Masker) []Entry {
	unpaired := map[manifest.ID][]*manifest.Object{}
	for _, o := range before {
		unpaired[o.ID()] = append(unpaired[o.ID()], o)
	}
	var entries []Entry
	for _, o := range after {
		id := o.ID()
		if len(unpaired[id]) == 0 {
			entries = append(entries, Entry{Action: "add", Object: id, Fields: Fields(nil, o, masker)})
			continue
		}
		if fields := Fields(unpaired[id][0], o, masker); len(fields) > 0 {
			entries = append(entries, Entry{Action: "change", Object: id, Fields: fields})
		}
		unpaired[id] = unpaired[id][1:]
	}
	for id, objects := range unpaired {
		for range objects {
			entries = append(entries, Entry{Action: "remove", Object: id})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Object.Compare(b.Object) })
	return entries
}
