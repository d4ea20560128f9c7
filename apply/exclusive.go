package apply

import (
	"context"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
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

// clearRivals takes each field of another manager's that excludes one that we send.
func clearRivals(_ context.Context, p *planner, s *step) error {
	if !builtIn(s.GroupKind()) {
		return nil
	}
	others := fieldsWhere(s.live.GetManagedFields(), func(manager string) bool { return manager != p.manager() })
	others.Iterate(func(path fieldpath.Path) {
		for end := 1; end < len(path); end++ {
			parent, name := path[:end], path[end].FieldName
			if name == nil {
				continue
			}
			wanted := asMap(valueAt(s.object.Object, parent))
			for sibling := range wanted {
				if wanted[*name] == nil && exclusive(s.Kind, parent, *name, sibling) {
					s.handover.take.Insert(path[:end+1].Copy())
				}
			}
		}
	})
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
