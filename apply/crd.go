package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	if s.GroupKind() != kindCRD {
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
			resource := definedKind(s.live).WithVersion(name).GroupVersion().WithResource(s.live.Text("spec", "names", "plural"))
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
			if i := slices.IndexFunc(lost, func(path []string) bool { return holds(object.Object, path) }); i >= 0 {
				return fmt.Errorf("field %s would leave the schema, and %s holds it", strings.Join(lost[i], "."), manifest.New(object.Object).ID())
			}
		}
		options.Continue = page.GetContinue()
	}
	return nil
}

// lostFields lists the paths that one schema keeps and the other prunes. A * stands for any item or key.
func lostFields(from, to map[string]any, path []string) [][]string {
	const preserves = "x-kubernetes-preserve-unknown-fields"
	var lost [][]string
	descend := func(name string, from, to map[string]any, open bool) {
		if below := append(slices.Clone(path), name); to != nil {
			lost = append(lost, lostFields(from, to, below)...)
		} else if from != nil && !open {
			lost = append(lost, below)
		}
	}
	open := to[preserves] == true || to["additionalProperties"] == true
	properties := asMap(from["properties"])
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		successor := asMap(asMap(to["properties"])[name])
		if successor == nil {
			successor = asMap(to["additionalProperties"])
		}
		if len(path) > 0 || name != "apiVersion" && name != "kind" && name != "metadata" {
			descend(name, asMap(properties[name]), successor, open)
		}
	}
	descend("*", asMap(from["items"]), asMap(to["items"]), open)
	if (from[preserves] == true || from["additionalProperties"] != nil) && !open && to["additionalProperties"] == nil {
		// Any key was kept, and now only the named ones are.
		kept := slices.Sorted(maps.Keys(asMap(to["properties"])))
		if len(path) == 0 {
			kept = append(kept, "apiVersion", "kind", "metadata")
		}
		return append(lost, append(slices.Clone(path), anyKeyBut+strings.Join(kept, ",")))
	}
	descend("*", asMap(from["additionalProperties"]), asMap(to["additionalProperties"]), open)
	return lost
}

const anyKeyBut = "* but "

func holds(node any, path []string) bool {
	if len(path) == 0 {
		return node != nil
	}
	exceptions, open := strings.CutPrefix(path[0], anyKeyBut)
	for key, value := range asMap(node) {
		matches := key == path[0] || path[0] == "*" || open && !slices.Contains(strings.Split(exceptions, ","), key)
		if matches && holds(value, path[1:]) {
			return true
		}
	}
	return path[0] == "*" && slices.ContainsFunc(asList(node), func(item any) bool { return holds(item, path[1:]) })
}

func definedKind(crd *manifest.Object) schema.GroupKind {
	return schema.GroupKind{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
}

func versionsOf(crd *manifest.Object) map[string]map[string]any {
	versions := map[string]map[string]any{}
	for _, version := range asList(crd.Field("spec", "versions")) {
		name, _ := asMap(version)["name"].(string)
		versions[name] = asMap(version)
	}
	return versions
}

func schemaOf(version map[string]any) map[string]any {
	return asMap(asMap(version["schema"])["openAPIV3Schema"])
}

func storageSchema(versions map[string]map[string]any) map[string]any {
	for _, version := range versions {
		if version["storage"] == true {
			return schemaOf(version)
		}
	}
	return nil
}
