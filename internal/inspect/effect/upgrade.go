package effect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/immutable"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Consent names the objects that a release allows an upgrade to recreate, and those whose data it may delete.
type Consent struct {
	Recreate, AllowDelete manifest.Targets
}

// OnUpgrade returns the [UpgradeRefused] effects: the changes that an upgrade would refuse to make, and the data that
// it would refuse to delete. It is for offline use, since with a cluster the plan reports them.
func OnUpgrade(c Change, allowed Consent) []Effect {
	var effects []Effect
	for _, p := range c.pairs().sorted() {
		if p.before == nil || !p.changed() {
			continue
		}
		var message, fix string
		if p.after == nil {
			message, fix = droppedData(p.before, allowed)
		} else {
			message, fix = refusedChange(p, allowed)
		}
		if message != "" {
			effects = append(effects, Effect{Name: UpgradeRefused, Object: p.displayID(), Message: message, Fix: fix})
		}
	}
	return effects
}

func refusedChange(p objectPair, allowed Consent) (message, fix string) {
	id := p.displayID()
	if version := droppedStorageVersion(p); version != "" {
		return fmt.Sprintf("version %s goes, and resources are stored in it", version), "keep the version until they are migrated"
	}
	fields := strings.Join(immutable.Changed(p.before, p.after), ", ")
	switch {
	case fields == "":
		return "", ""
	case holdsData(p.before) && (!allowed.Recreate.Matches(id) || !allowed.AllowDelete.Matches(id)):
		return fields + " cannot be changed, and replacing it would delete data", fmt.Sprintf("undo that, or use --recreate %s --allow-delete %[1]s", id)
	case !allowed.Recreate.Matches(id):
		return fields + " cannot be changed", fmt.Sprintf("undo that, or use --recreate %s", id)
	}
	return "", ""
}

func droppedStorageVersion(p objectPair) string {
	if p.id.GroupKind() != kinds.CRD {
		return ""
	}
	for _, version := range untyped.List(p.before.Field("spec", "versions")) {
		name, _ := untyped.Map(version)["name"].(string)
		stays := slices.ContainsFunc(untyped.List(p.after.Field("spec", "versions")), func(other any) bool { return untyped.Map(other)["name"] == name })
		if untyped.Map(version)["storage"] == true && !stays {
			return name
		}
	}
	return ""
}

// droppedData reports the data of an object that is removed from the release.
func droppedData(o *manifest.Object, allowed Consent) (message, fix string) {
	switch id := o.ID(); {
	case holdsData(o) && allowed.AllowDelete.Matches(id) && !kinds.AsksToBeKept(o):
		return "it leaves the release, and only because allowDelete names it is it deleted, with its data", ""
	case holdsData(o):
		return "it leaves the release with its data, which an upgrade keeps and does not delete",
			fmt.Sprintf("put it back, or use --allow-delete %s if the data can go", id)
	case hasClaims(o) || operatorMakesClaims(o):
		return "it leaves the release, and its claims stay behind with their data, which no other StatefulSet will mount", ""
	}
	return "", ""
}

func hasClaims(o *manifest.Object) bool {
	return o.ID().GroupKind().String() == "StatefulSet.apps" && len(untyped.List(o.Field("spec", "volumeClaimTemplates"))) > 0
}

// operatorMakesClaims reports whether a custom resource is known to run as a StatefulSet with claims.
func operatorMakesClaims(o *manifest.Object) bool {
	set, _ := workload.ReadAll([]*manifest.Object{o}, "")
	return len(set.Workloads) > 0 && set.Workloads[0].Custom && set.Workloads[0].OwnsVolumes() &&
		o.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete"
}

// holdsData reports whether deleting the object deletes data.
func holdsData(o *manifest.Object) bool {
	return kinds.HoldsData(o.ID().GroupKind()) || hasClaims(o) && o.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// isPruned reports whether an object is deleted when it leaves the release.
func isPruned(o *manifest.Object) bool {
	return !holdsData(o) && !kinds.AsksToBeKept(o)
}
