package apply

import (
	"context"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/kinds"
)

// Some fields exclude each other, and the schema does not say so. Setting one while a default or another
// manager holds its rival is Invalid, so the rival is taken over, for the apply to remove.

// clearRollingUpdate takes the defaulted rollingUpdate from a workload that moves to another strategy.
func clearRollingUpdate(_ context.Context, _ *planner, s *step) error {
	for _, strategy := range []string{"strategy", "updateStrategy"} {
		wanted := s.object.Text("spec", strategy, "type")
		if s.Group == "apps" && wanted != "" && wanted != "RollingUpdate" &&
			s.object.Field("spec", strategy, "rollingUpdate") == nil && s.live.Field("spec", strategy, "rollingUpdate") != nil {
			s.handover.take.Insert(fieldpath.MakePathOrDie("spec", strategy, "rollingUpdate"))
		}
	}
	return nil
}

// clearRivals takes each live field that is not ours and excludes one that we send.
func clearRivals(_ context.Context, p *planner, s *step) error {
	if !kinds.BuiltIn(s.GroupKind()) {
		return nil
	}
	ours := fieldsOwnedBy(s.live.GetManagedFields(), p.manager())
	var visit func(live, want any, known claim, path fieldpath.Path)
	visit = func(live, want any, known claim, path fieldpath.Path) {
		for _, current := range asList(live) {
			if element, found := known.elementFor(current); found {
				visit(current, itemAt(want, element), known.at(element), append(path.Copy(), element))
			}
		}
		for name, current := range asMap(live) {
			field := append(path.Copy(), fieldpath.FieldNameElement(name))
			if wanted := asMap(want)[name]; wanted != nil {
				visit(current, wanted, known.field(name), field)
				continue
			}
			for sibling := range asMap(want) {
				if exclusive(s.Kind, path, name, sibling) && ours.RecursiveDifference(fieldpath.NewSet(field)).Equals(ours) {
					s.handover.take.Insert(field)
				}
			}
		}
	}
	everyone := allFields(s.live.GetManagedFields())
	visit(s.live.Object, s.object.Object, claim{below: everyone}, nil)
	return nil
}

func exclusive(kind string, parent fieldpath.Path, a, b string) bool {
	among := func(names ...string) bool { return slices.Contains(names, a) && slices.Contains(names, b) }
	var holder string
	for _, element := range parent {
		if element.FieldName != nil {
			holder = *element.FieldName
		}
	}
	switch holder {
	case "spec":
		return kind == "PodDisruptionBudget" && among("minAvailable", "maxUnavailable")
	case "env":
		return among("value", "valueFrom")
	case "valueFrom":
		return true
	case "volumes":
		return a != "name" && b != "name"
	case "livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop":
		return among("exec", "grpc", "httpGet", "sleep", "tcpSocket")
	}
	return false
}
