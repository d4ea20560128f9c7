package apply

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// board holds the objects that are not known to be healthy.
type board struct {
	applier *Applier
	scopes  map[scope]map[string]Entry
	// learnSecrets is called before anything is said of an object, since a status may quote a Secret.
	learnSecrets func()

	mu        sync.Mutex
	unhealthy map[manifest.ID]*Health
}

// newBoard covers a CRD only if it was just written: it is large to read, and stays established.
func (a *Applier) newBoard(ctx context.Context, inventory Inventory, written []*step) *board {
	b := &board{applier: a, scopes: map[scope]map[string]Entry{}, unhealthy: map[manifest.ID]*Health{}}
	b.learnSecrets = sync.OnceFunc(func() { a.learnSecrets(ctx, inventory) })
	for _, entry := range inventory {
		if entry.GroupKind() == kinds.CRD && !slices.ContainsFunc(written, func(s *step) bool { return s.ID == entry.ID }) {
			continue
		}
		resource, served := a.resourceFor(entry)
		if entry.Role != Applied || !hasHealth(entry.GroupKind()) || !served {
			continue
		}
		where := scope{resource, entry.Namespace}
		if b.scopes[where] == nil {
			b.scopes[where] = map[string]Entry{}
		}
		b.scopes[where][entry.Name] = entry
		b.unhealthy[entry.ID] = &Health{ID: entry.ID, Message: "its state could not be read"}
	}
	return b
}

// observers keep the board up to date, one for each scope, and tell of each object whose health changes.
func (b *board) observers(ctx context.Context, changed func(*Health, manifest.ID)) []observer {
	var observers []observer
	for where, entries := range b.scopes {
		waiting := sets.KeySet(entries)
		see := func(name string, live *manifest.Object) bool {
			id := entries[name].ID
			health := b.applier.healthOf(ctx, entries[name], live)
			if health != nil {
				b.learnSecrets()
			}
			if health == nil {
				waiting.Delete(name)
			} else {
				waiting.Insert(name)
			}
			if b.note(id, health) {
				changed(health, id)
			}
			return waiting.Len() == 0
		}
		observers = append(observers, observer{b.applier, where, sets.List(waiting), see})
	}
	return observers
}

// note reports whether the health is news. That of an object which was healthy from the start is not.
func (b *board) note(id manifest.ID, health *Health) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.unhealthy[id]
	if health == nil {
		delete(b.unhealthy, id)
		return before != nil && before.live != nil
	}
	b.unhealthy[id] = health
	return before == nil || before.Message != health.Message
}

func (b *board) list() []Health {
	var list []Health
	for _, health := range b.unhealthy {
		list = append(list, *health)
	}
	slices.SortFunc(list, func(a, b Health) int { return a.Compare(b.ID) })
	return list
}

// learnSecrets reads the release's Secrets for masking. A run that has not rendered knows none of their values.
func (a *Applier) learnSecrets(ctx context.Context, inventory Inventory) {
	secrets := filter(inventory, func(entry Entry) bool { return entry.GroupKind() == kindSecret })
	_ = each(ctx, secrets, func(entry Entry) error {
		resource, _ := a.resourceFor(entry)
		_, err := a.get(ctx, resource, entry.ID)
		return err
	})
}
