package release

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// repairScope is the part of a release that one repair plans.
type repairScope struct {
	entries apply.Inventory
	survey  *apply.Survey
	// contextOnly lists the entries that are not repaired. They are planned only because the rules for another object
	// depend on them, as those for a Deployment depend on its autoscaler.
	contextOnly []manifest.ID
	// needApply is as in [Repair].
	needApply []manifest.ID
}

// findScope decides which objects a repair of ids has to plan, and reads their live state.
func (p *Repairer) findScope(ctx context.Context, r *run, ids []manifest.ID) (scope repairScope, err error) {
	included := map[manifest.ID]bool{}
	include := func(ids ...manifest.ID) (added []manifest.ID) {
		for _, id := range ids {
			if !included[id] && p.isRepairable(id) {
				included[id] = true
				scope.entries = append(scope.entries, *p.findEntry(id))
				added = append(added, id)
			}
		}
		return added
	}

	lookedUp := r.lookedUpIDs(p.saved.Inputs.Lookups)
	for _, id := range ids {
		repairable, err := p.canRepairWithoutRender(ctx, r, id, lookedUp)
		if err != nil {
			return scope, err
		}
		if repairable {
			include(id)
		} else {
			scope.needApply = append(scope.needApply, id)
		}
	}
	// If an object was deleted along with its Namespace or CRD, the watch may report the object first.
	for _, entry := range scope.entries {
		prerequisites := p.revision.prerequisitesOf(entry.ID)
		if len(prerequisites) == 0 {
			continue
		}
		absent, err := r.isAbsent(ctx, entry.ID)
		if err != nil {
			return scope, err
		}
		if absent {
			include(prerequisites...)
		}
	}
	for _, entry := range scope.entries {
		autoscalers := include(p.revision.autoscalersOf(entry.ID)...)
		scope.contextOnly = append(scope.contextOnly, autoscalers...)
	}
	r.applier.Previous = scope.entries
	scope.survey, err = r.applier.Survey(ctx, scope.entries)
	return scope, err
}

// canRepairWithoutRender reports whether the stored revision is enough to tell what the object should be.
func (p *Repairer) canRepairWithoutRender(ctx context.Context, r *run, id manifest.ID, lookedUp []manifest.ID) (bool, error) {
	lacksAutoscaler := slices.ContainsFunc(p.revision.autoscalersOf(id), func(id manifest.ID) bool { return !p.isRepairable(id) })
	if !p.isRepairable(id) || lacksAutoscaler {
		return false, nil
	}
	if isLookedUp(id, lookedUp) {
		// The chart may keep a password that someone has changed by hand. A deleted object can simply be put back.
		return r.isAbsent(ctx, id)
	}
	return true, nil
}

// isRepairable reports whether this operator runs the release, the current revision has the object, and the object's
// last write was completed. An entry has no hash while a write is unfinished.
func (p *Repairer) isRepairable(id manifest.ID) bool {
	if p.saved.Operator != p.runner.Operator || p.saved.current().State == Deleting {
		return false
	}
	entry := p.findEntry(id)
	wasWritten := entry != nil && entry.Role == apply.Applied && entry.Hash != ""
	return wasWritten && p.revision.documents[id].Object != nil
}

// isLookedUp reports whether one of the lookups covers the object. A lookup of a list has no name, and may have no namespace.
func isLookedUp(id manifest.ID, lookedUp []manifest.ID) bool {
	return slices.ContainsFunc(lookedUp, func(asked manifest.ID) bool {
		inList := asked.Name == "" && asked.GroupKind() == id.GroupKind() && (asked.Namespace == "" || asked.Namespace == id.Namespace)
		return inList || asked == id
	})
}

// isAbsent reports whether the object does not exist, or is being deleted.
func (r *run) isAbsent(ctx context.Context, id manifest.ID) (bool, error) {
	resource, served := r.api.Resource(id.GroupKind().WithVersion(""))
	if !served {
		return true, nil
	}
	live, err := r.Cluster.Metadata.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	return err != nil || live.DeletionTimestamp != nil, cluster.IgnoreNotFound(err)
}
