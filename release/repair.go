package release

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release/internal/store"
)

// Repairer puts single objects of a release back as its current revision has them. It needs no chart, and a repair
// costs the same in a release of any size. The same rules as in an apply decide what is left to others.
//
// It repairs only a release that its [Runner]'s operator has applied. Nobody else writes to that unless it is
// suspended, so a repair takes no lock. A Repairer is for one goroutine.
type Repairer struct {
	runner   *Runner
	store    store.Store
	saved    savedRecord
	revision revisionIndex
	// unsaved holds the entries that are ahead of the stored record.
	unsaved map[manifest.ID]apply.Entry
}

// Repair is what a [Repairer] has done.
type Repair struct {
	Changes []apply.Change
	// Entries are those of the inventory that it has looked at, as they are now.
	Entries apply.Inventory
	// NeedApply lists the objects that it has left: the revision never reached them, or the chart reads them with lookup,
	// so that only a render can tell what their change means.
	NeedApply []manifest.ID
}

// Repairer returns one for a release. It sends no request.
func (r *Runner) Repairer(namespace, name string) *Repairer {
	return &Repairer{runner: r, store: r.store(namespace, name), unsaved: map[manifest.ID]apply.Entry{}}
}

// Read catches up with the release's record, and returns what that says. Health and drift are not filled in. The
// inventory is the Repairer's own, whose entries change with each repair.
func (p *Repairer) Read(ctx context.Context) (*Status, apply.Readiness, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, apply.Readiness{}, err
	}
	return &Status{Summary: p.saved.summary(p.store.Namespace, p.store.Name), Inventory: p.saved.Inventory}, p.saved.Readiness, nil
}

func (p *Repairer) refresh(ctx context.Context) error {
	unchanged, err := p.store.Unchanged(ctx, p.saved.Snapshot)
	if err != nil {
		return err
	}
	if !unchanged {
		if err := p.readRecord(ctx); err != nil {
			return err
		}
	}
	current := p.saved.current()
	if p.revision.isOf(current) {
		return nil
	}
	var stored storedRevision
	if current.Stored {
		stored, err = p.newRun(nil).getRevision(ctx, current.Number)
	}
	if err != nil || !current.Stored {
		p.revision = revisionIndex{}
		return cluster.IgnoreNotFound(err)
	}
	p.revision, err = newRevisionIndex(current, stored)
	return err
}

func (p *Repairer) readRecord(ctx context.Context) error {
	snapshot, err := p.store.ReadUnlocked(ctx, func(holder string) {
		p.runner.report(p.store.Name, apply.Event{Message: "waiting for the run by " + holder, Waiting: true})
	})
	if err != nil {
		return err
	}
	read, err := decodeSnapshot(snapshot)
	if err != nil {
		return err
	}
	p.saved = read
	for id, entry := range p.unsaved {
		if stored := p.findEntry(id); stored != nil && stored.Hash == entry.Hash {
			*stored = entry
		} else {
			delete(p.unsaved, id)
		}
	}
	return nil
}

// findEntry returns nil for an object that is not in the inventory, which is sorted.
func (p *Repairer) findEntry(id manifest.ID) *apply.Entry {
	i, found := slices.BinarySearchFunc(p.saved.Inventory, id, func(entry apply.Entry, id manifest.ID) int { return entry.Compare(id) })
	if !found {
		return nil
	}
	return &p.saved.Inventory[i]
}

func (p *Repairer) newRun(api *cluster.API) *run {
	return &run{Runner: p.runner, store: p.store, saved: p.saved, api: api, secrets: &mask.Vault{}, started: time.Now()}
}

// Repair looks at these objects, and writes those that have drifted. Of the spec it takes only what the user has
// allowed, such as Recreate, and the timeout. It leaves the record to [Repairer.Save].
func (p *Repairer) Repair(ctx context.Context, api *cluster.API, spec Spec, ids []manifest.ID) (Repair, error) {
	ctx, cancel := withTimeout(ctx, spec.Deadline())
	defer cancel()
	for mustLock := false; ; mustLock = true {
		if err := p.refresh(ctx); err != nil {
			return Repair{}, err
		}
		if p.saved.Suspended {
			return Repair{}, ErrSuspended
		}
		repair, err := p.repair(ctx, api, spec, ids, mustLock)
		if !errors.Is(err, apply.ErrPlanOutdated) && !errors.Is(err, store.ErrConflict) {
			return repair, err
		}
	}
}

func (p *Repairer) repair(ctx context.Context, api *cluster.API, spec Spec, ids []manifest.ID, mustLock bool) (Repair, error) {
	r := p.newRun(api)
	r.applier = r.newApplier(p.saved.Readiness)
	r.applier.Masker = revisionMasker{r.secrets, sync.OnceFunc(func() {
		r.secrets.LearnValues(slices.Concat(p.saved.Generated.Secrets(), p.saved.Inputs.Secrets)...)
		ctx, cancel := withTimeout(context.WithoutCancel(ctx), maskingTimeout)
		defer cancel()
		_, _ = r.getRevision(ctx, p.revision.number) // Without it, the objects at hand are still masked.
	})}
	scope, err := p.findScope(ctx, r, ids)
	repair := Repair{NeedApply: scope.needApply}
	if err != nil || len(scope.entries) == 0 {
		return repair, err
	}
	plan, err := p.plan(ctx, r, spec, scope)
	if err != nil {
		return repair, newRefusedError(ctx, err, false)
	}

	var outcome apply.Outcome
	// A crash between a deletion and its successor, or among a membership's steps, must leave a trace.
	if mustLock || slices.ContainsFunc(plan.Changes(), func(c apply.Change) bool { return c.Action != apply.Create && c.Action != apply.Update }) {
		outcome, err = p.executeLocked(ctx, r, plan)
	} else {
		outcome, err = r.applier.Execute(ctx, plan, apply.Execution{ReadOnly: true})
		p.updateEntries(outcome.Inventory)
	}
	repair.Changes, repair.Entries = outcome.Changes, outcome.Inventory
	return repair, err
}

// repairScope is the part of a release that one repair plans.
type repairScope struct {
	entries apply.Inventory
	survey  *apply.Survey
	// contextOnly are planned only because the rules for another object depend on them.
	contextOnly []manifest.ID
	needApply   []manifest.ID
}

func (p *Repairer) findScope(ctx context.Context, r *run, ids []manifest.ID) (scope repairScope, err error) {
	included := map[manifest.ID]bool{}
	include := func(ids ...manifest.ID) (added []manifest.ID) {
		for _, id := range ids {
			if !included[id] && p.isRepairable(id) {
				included[id], scope.entries, added = true, append(scope.entries, *p.findEntry(id)), append(added, id)
			}
		}
		return added
	}
	lookedUp := r.lookedUpIDs(p.saved.Inputs.Lookups)
	for _, id := range ids {
		repairable := p.isRepairable(id) && !slices.ContainsFunc(p.revision.autoscalersOf(id), func(id manifest.ID) bool { return !p.isRepairable(id) })
		if repairable && isLookedUp(id, lookedUp) {
			// A password that was changed by hand may be in use. One that was lost can only be put back.
			if repairable, err = p.isAbsent(ctx, r, id); err != nil {
				return scope, err
			}
		}
		if repairable {
			include(id)
		} else {
			scope.needApply = append(scope.needApply, id)
		}
	}
	for _, entry := range scope.entries {
		// The news of an object that went with its Namespace or CRD may come before theirs.
		if foundations := p.revision.prerequisitesOf(entry.ID); len(foundations) > 0 {
			absent, err := p.isAbsent(ctx, r, entry.ID)
			if err != nil {
				return scope, err
			} else if absent {
				include(foundations...)
			}
		}
	}
	for _, entry := range scope.entries {
		scope.contextOnly = append(scope.contextOnly, include(p.revision.autoscalersOf(entry.ID)...)...)
	}
	r.applier.Previous = scope.entries
	scope.survey, err = r.applier.Survey(ctx, scope.entries)
	return scope, err
}

// isRepairable reports whether the current revision has the object, and has got to write it.
func (p *Repairer) isRepairable(id manifest.ID) bool {
	entry := p.findEntry(id)
	return p.saved.Operator == p.runner.Operator && p.saved.current().State != Deleting &&
		entry != nil && entry.Role == apply.Applied && entry.Hash != "" && p.revision.documents[id].Object != nil
}

// isLookedUp takes an empty name or namespace, as a lookup of a list has, for any.
func isLookedUp(id manifest.ID, lookedUp []manifest.ID) bool {
	return slices.ContainsFunc(lookedUp, func(asked manifest.ID) bool {
		isList := asked.Name == "" && asked.GroupKind() == id.GroupKind() && (asked.Namespace == "" || asked.Namespace == id.Namespace)
		return isList || asked == id
	})
}

func (p *Repairer) isAbsent(ctx context.Context, r *run, id manifest.ID) (bool, error) {
	resource, served := r.api.Resource(id.GroupKind().WithVersion(""))
	if !served {
		return true, nil
	}
	live, err := r.Cluster.Metadata.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	return err != nil || live.DeletionTimestamp != nil, cluster.IgnoreNotFound(err)
}

func (p *Repairer) plan(ctx context.Context, r *run, spec Spec, scope repairScope) (*apply.Plan, error) {
	current := p.saved.current()
	var applied, upgraded revisionContent
	for _, entry := range scope.entries {
		document := p.revision.documents[entry.ID]
		applied.Documents = append(applied.Documents, document)
		later, err := p.saved.Initial.upgradedObject(current, entry.ID, document.Object)
		if err != nil {
			return nil, err
		} else if later != nil {
			upgraded.Documents = append(upgraded.Documents, apply.Document{Object: later})
		}
	}
	desired, err := r.desireContent(applied)
	if err != nil {
		return nil, err
	}
	spec.NoHooks = true
	options := r.planOptions(p.saved.record, spec)
	options.Rollback, options.Leave = current.Operation == Rollback, scope.contextOnly
	options.LastApplied = func(context.Context) (*apply.Desired, error) { return desired, nil }
	if options.AsUpgrade, err = r.desireContent(upgraded); err != nil {
		return nil, err
	}
	return r.applier.Plan(ctx, desired, scope.survey, options)
}

func (r *run) desireContent(c revisionContent) (*apply.Desired, error) {
	stored, err := c.decode()
	if err != nil {
		return nil, err
	}
	return r.applier.Desire(stored.objects, stored.crds)
}

func (p *Repairer) executeLocked(ctx context.Context, r *run, plan *apply.Plan) (apply.Outcome, error) {
	with := func(entries apply.Inventory) record {
		next := p.saved.record
		next.Inventory = slices.Clone(next.Inventory)
		for i, was := range next.Inventory {
			if found := slices.IndexFunc(entries, func(entry apply.Entry) bool { return entry.ID == was.ID }); found >= 0 {
				next.Inventory[i] = entries[found]
			}
		}
		return next
	}
	ctx, lock, err := r.acquireLock(ctx, with(plan.Inventory()))
	if err != nil {
		return apply.Outcome{}, err
	}
	outcome, err := r.applier.Execute(ctx, plan, apply.Execution{
		Checkpoint: func(ctx context.Context, outcome apply.Outcome) error { return lock.save(ctx, with(outcome.Inventory)) },
	})
	clear(p.unsaved)
	return outcome, lock.finishRun(ctx, with(outcome.Inventory), err)
}

func (p *Repairer) updateEntries(entries apply.Inventory) {
	for _, entry := range entries {
		stored := p.findEntry(entry.ID)
		// A new generation alone costs the next apply one read, which is less than a write of the record.
		stored.Generation = entry.Generation
		if _, unsaved := p.unsaved[entry.ID]; unsaved || !(apply.Inventory{*stored}).Equal(apply.Inventory{entry}) {
			*stored, p.unsaved[entry.ID] = entry, entry
		}
	}
}

// Save stores what repairs have changed in the inventory, such as the UID of an object that was made anew. That takes
// time in a large release, so a caller lets several repairs gather. What a crash loses, the next apply finds again.
func (p *Repairer) Save(ctx context.Context) error {
	for len(p.unsaved) > 0 {
		encoded, err := p.saved.encode()
		if err != nil {
			return err
		}
		snapshot, err := p.store.Replace(ctx, p.saved.Snapshot, encoded)
		if err == nil {
			p.saved.Snapshot = snapshot
			clear(p.unsaved)
		} else if errors.Is(err, store.ErrConflict) {
			err = p.readRecord(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maskingTimeout bounds the read of a revision for the error of a repair, whose own time may have run out.
const maskingTimeout = 15 * time.Second

// revisionMasker reads the revision's other Secrets only once there is something to mask.
type revisionMasker struct {
	*mask.Vault

	learnAll func()
}

func (m revisionMasker) Text(text string) string {
	m.learnAll()
	return m.Vault.Text(text)
}

func (m revisionMasker) Error(err error) error {
	m.learnAll()
	return m.Vault.Error(err)
}
