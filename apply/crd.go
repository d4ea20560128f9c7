package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// schemaLag is how long an apiserver may go on using the old schema of a CRD that was just written.
const schemaLag = 5 * time.Second

// schemaMayBeStale reports whether a field that the apiserver calls unknown may be about to be known.
func (p *planner) schemaMayBeStale(s *step) bool {
	written, found := p.schemaWritten.Load(s.GroupKind())
	return found && time.Since(written.(time.Time)) < schemaLag
}

// guardCRD refuses a definition that would cost its resources data. The apiserver prunes a field that
// has left the schema whenever it reads a resource, so the next write erases it.
func guardCRD(ctx context.Context, p *planner, s *step) error {
	if s.GroupKind() != kinds.CRD {
		return nil
	}
	wanted := versionsOf(s.object)
	for name, version := range versionsOf(s.live) {
		lost := lostFields(schemaOf(version), schemaOf(wanted[name]), nil)
		if version["storage"] == true && s.object.Text("spec", "conversion", "strategy") != "Webhook" {
			lost = append(lost, lostFields(schemaOf(version), storageSchema(wanted), nil)...)
		}
		shrinks := wanted[name] == nil || len(lost) > 0
		switch {
		case shrinks && p.Rollback:
			s.warn("left as it is: a rollback takes no field or version from a CRD")
			s.leaveAlone()
			return errDecided
		case shrinks && s.handover.adopt && s.want.fromCRDs:
			s.borrow("the live one has more, and may be another release's")
			return errDecided
		case wanted[name] == nil && slices.Contains(asList(s.live.Field("status", "storedVersions")), any(name)):
			return fmt.Errorf("version %s would go, and resources may still be stored in it: "+
				"migrate them, then remove it from status.storedVersions", name)
		case wanted[name] != nil && len(lost) > 0 && version["served"] == true && !p.AllowDelete.Matches(s.ID):
			resource := kinds.DefinedBy(s.live).WithVersion(name).GroupVersion().WithResource(s.live.Text("spec", "names", "plural"))
			if err := p.refuseHeldFields(ctx, resource, lost); err != nil {
				return fmt.Errorf("%w: pass --allow-delete %s to lose it", err, s.ID)
			}
		}
	}
	return nil
}

// borrow leaves a CRD of the crds/ folder to whoever has it.
func (s *step) borrow(reason string) {
	s.warn("skipped: %s", reason)
	s.Change, s.handover = Change{ID: s.ID}, noHandover()
	s.next = Entry{ID: s.ID, Version: s.next.Version, Role: Borrowed, UID: s.meta.UID, Hash: s.next.Hash}
}

func (p *planner) refuseHeldFields(ctx context.Context, resource schema.GroupVersionResource, lost [][]string) error {
	options := metav1.ListOptions{Limit: 500}
	for more := true; more; more = options.Continue != "" {
		page, err := p.Cluster.Dynamic.Resource(resource).List(ctx, options)
		if err != nil {
			return fmt.Errorf("field %s would leave the schema, and its users cannot be listed (%w)", strings.Join(lost[0], "."), err)
		}
		for _, object := range page.Items {
			future := p.afterThisApply(manifest.New(object.Object))
			if i := slices.IndexFunc(lost, func(path []string) bool { return holds(future.Object, path) }); i >= 0 {
				return fmt.Errorf("field %s would leave the schema, and %s holds it", strings.Join(lost[i], "."), future.ID())
			}
		}
		options.Continue = page.GetContinue()
	}
	return nil
}

// afterThisApply allows for a chart that drops a field from its CRD and from its own resources together.
func (p *planner) afterThisApply(live *manifest.Object) *manifest.Object {
	id := live.ID()
	if i := slices.IndexFunc(p.desired.objects, func(it *item) bool { return it.id == id }); i >= 0 {
		return p.predict(live, p.desired.objects[i].Object, noHandover())
	}
	return live
}

func versionsOf(crd *manifest.Object) map[string]map[string]any {
	versions := map[string]map[string]any{}
	for _, version := range asList(crd.Field("spec", "versions")) {
		name, _ := asMap(version)["name"].(string)
		versions[name] = asMap(version)
	}
	return versions
}
