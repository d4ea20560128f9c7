package release

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release/internal/store"
)

// Repairer restores single objects of a release to what its current revision has. It needs no chart, and a repair costs
// the same in a release of any size. Which fields are left to other field managers is decided as in an apply.
//
// It repairs only a release that its [Runner]'s operator has applied. Nobody else writes to such a release unless it is
// suspended, so a repair takes the lock only to replace an object or to change etcd's members. A Repairer is not safe
// for concurrent use.
type Repairer struct {
	runner   *Runner
	store    store.Store
	saved    savedRecord
	revision revisionIndex
	// unsaved holds the inventory entries that repairs have changed since the record was last stored.
	unsaved map[manifest.ID]apply.Entry
}

// Repair is the result of [Repairer.Repair].
type Repair struct {
	Changes []apply.Change
	// Entries are the inventory entries of the objects that were examined, as they are now.
	Entries apply.Inventory
	// NeedApply lists the objects that only a full apply can repair. Either their last write was not completed, or the
	// chart reads them with lookup, so that only a render can tell what their change means.
	NeedApply []manifest.ID
}

// Repairer returns a Repairer for a release. It sends no request.
func (r *Runner) Repairer(namespace, name string) *Repairer {
	return &Repairer{runner: r, store: r.store(namespace, name), unsaved: map[manifest.ID]apply.Entry{}}
}

// Read reads the release's record if it has changed, and returns what it says. Health and drift are not filled in. The
// inventory is not a copy, so its entries change with each repair.
func (p *Repairer) Read(ctx context.Context) (*Status, apply.Readiness, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, apply.Readiness{}, err
	}
	return &Status{Summary: p.saved.summary(p.store.Namespace, p.store.Name), Inventory: p.saved.Inventory}, p.saved.Readiness, nil
}

// refresh reads the record and its current revision again, if they have changed.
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
	p.revision = revisionIndex{}
	if !current.Stored {
		return nil
	}
	stored, err := p.newRun(nil).getRevision(ctx, current.Number)
	if err != nil {
		return cluster.IgnoreNotFound(err)
	}
	p.revision, err = newRevisionIndex(current, stored)
	return err
}

// readRecord reads the record, and puts the unsaved entries back into it unless an apply has changed their objects since.
func (p *Repairer) readRecord(ctx context.Context) error {
	snapshot, err := p.store.ReadWhenUnlocked(ctx, func(holder string) {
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

// findEntry returns a pointer into the sorted inventory, or nil if the object is not in it.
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

// Repair examines these objects, and writes those that have drifted. From the spec it uses only the timeout and what
// the user has allowed, such as Recreate. Call [Repairer.Save] to store the resulting changes to the record.
func (p *Repairer) Repair(ctx context.Context, api *cluster.API, spec Spec, ids []manifest.ID) (Repair, error) {
	ctx, cancel := withTimeout(ctx, spec.Deadline())
	defer cancel()
	var done Repair
	// The first attempt takes the lock only if its plan needs it. If that turns out to be too little, the next one does.
	for mustLock := false; ; mustLock = true {
		if err := p.refresh(ctx); err != nil {
			return done, err
		}
		if p.saved.Suspended {
			return done, ErrSuspended
		}
		attempt, err := p.attemptRepair(ctx, api, spec, ids, mustLock)
		done.Changes = append(done.Changes, attempt.Changes...)
		done.Entries = append(done.Entries, attempt.Entries...)
		done.NeedApply = attempt.NeedApply
		if !errors.Is(err, apply.ErrPlanOutdated) && !errors.Is(err, store.ErrConflict) {
			return done, err
		}
	}
}

func (p *Repairer) attemptRepair(ctx context.Context, api *cluster.API, spec Spec, ids []manifest.ID, mustLock bool) (Repair, error) {
	r := p.newRun(api)
	r.applier = r.newApplier(p.saved.Readiness)
	r.applier.Masker = revisionMasker{r.secrets, sync.OnceFunc(func() { r.learnRevisionSecrets(ctx, p.revision.number) })}
	scope, err := p.findScope(ctx, r, ids)
	repair := Repair{NeedApply: scope.needApply}
	if err != nil || len(scope.entries) == 0 {
		return repair, err
	}
	plan, err := p.plan(ctx, r, spec, scope)
	if err != nil {
		return repair, newRefusedError(ctx, err, false)
	}

	// Replacing an object or changing etcd's members must be recorded first, so that it is resumed after a crash.
	needsLock := slices.ContainsFunc(plan.Changes(), func(c apply.Change) bool { return c.Action != apply.Create && c.Action != apply.Update })
	execute := p.executeUnlocked
	if mustLock || needsLock {
		execute = p.executeLocked
	}
	outcome, err := execute(ctx, r, plan)
	repair.Changes, repair.Entries = outcome.Changes, outcome.Inventory
	return repair, err
}

// learnRevisionSecrets adds the secret values of the record and of a stored revision to those that the run masks.
func (r *run) learnRevisionSecrets(ctx context.Context, number int) {
	r.secrets.LearnValues(r.saved.secretValues()...)
	ctx, cancel := withTimeout(context.WithoutCancel(ctx), maskingTimeout)
	defer cancel()
	_, _ = r.getRevision(ctx, number) // If this fails, the objects being repaired are still masked.
}

// plan plans the objects in scope as the current revision has them, without hooks.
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
	options.Rollback = current.Operation == Rollback
	options.Leave = scope.contextOnly
	options.LastApplied = func(context.Context) (*apply.Desired, error) { return desired, nil }
	// These objects are not applied. They only show which fields the chart sets on install alone, which are not repaired.
	options.AsUpgrade, err = r.desireContent(upgraded)
	if err != nil {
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

// executeUnlocked creates and updates objects without the lock. It returns [apply.ErrPlanOutdated] before a step that
// needs the lock: a change of etcd's members, or an update that a deferred dry run has turned into a replacement.
func (p *Repairer) executeUnlocked(ctx context.Context, r *run, plan *apply.Plan) (apply.Outcome, error) {
	outcome, err := r.applier.Execute(ctx, plan, apply.Execution{
		ReadOnly:   true, // This only stops resizers and waits from writing.
		Checkpoint: func(context.Context, apply.Outcome) error { return apply.ErrPlanOutdated },
	})
	if errors.Is(err, apply.ErrPlanOutdated) {
		// The next attempt starts from the old entries of the objects that this one has not written.
		outcome.Inventory = slices.DeleteFunc(outcome.Inventory, func(entry apply.Entry) bool {
			return !slices.ContainsFunc(outcome.Changes, func(change apply.Change) bool { return change.ID == entry.ID })
		})
	}
	p.updateEntries(outcome.Inventory)
	return outcome, err
}

// executeLocked executes the plan under the lock, and stores the record before and after, as an apply does.
func (p *Repairer) executeLocked(ctx context.Context, r *run, plan *apply.Plan) (apply.Outcome, error) {
	recordWith := func(entries apply.Inventory) record {
		next := p.saved.record
		next.Inventory = slices.Clone(next.Inventory)
		for i, was := range next.Inventory {
			if found := slices.IndexFunc(entries, func(entry apply.Entry) bool { return entry.ID == was.ID }); found >= 0 {
				next.Inventory[i] = entries[found]
			}
		}
		return next
	}
	ctx, lock, err := r.acquireLock(ctx, recordWith(plan.Inventory()))
	if err != nil {
		return apply.Outcome{}, err
	}
	outcome, err := r.applier.Execute(ctx, plan, apply.Execution{
		Checkpoint: func(ctx context.Context, outcome apply.Outcome) error {
			return lock.save(ctx, recordWith(outcome.Inventory))
		},
	})
	clear(p.unsaved)
	return outcome, lock.finishRun(ctx, recordWith(outcome.Inventory), err)
}

// updateEntries changes the inventory in memory, and notes which entries have to be saved.
func (p *Repairer) updateEntries(entries apply.Inventory) {
	for _, entry := range entries {
		stored := p.findEntry(entry.ID)
		// A new generation alone is not worth saving: it costs the next apply one read, which is less than a write of
		// the record.
		stored.Generation = entry.Generation
		_, unsaved := p.unsaved[entry.ID]
		changed := !apply.Inventory{*stored}.Equal(apply.Inventory{entry})
		if unsaved || changed {
			*stored = entry
			p.unsaved[entry.ID] = entry
		}
	}
}

// Save stores what repairs have changed in the inventory, such as the UID of a recreated object. That takes time in a
// large release, so a caller should save once after several repairs. If a crash loses unsaved changes, the next apply
// finds them again.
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

// maskingTimeout bounds the read of a revision to mask a repair's error. The repair's own time may have run out by
// then.
const maskingTimeout = 15 * time.Second

// revisionMasker is a masker that reads the revision's other Secrets only when there is something to mask.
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
