package apply

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// dropRepeatedEnv keeps only the last of a container's environment variables with the same name, which is the value
// that the pod would see. Server-side apply rejects a list with duplicate keys.
func dropRepeatedEnv(object *manifest.Object) (warnings []Event) {
	spec := podSpec(object)
	for _, container := range slices.Concat(untyped.List(spec["initContainers"]), untyped.List(spec["containers"])) {
		container := untyped.Map(container)
		env := untyped.List(container["env"])
		for i := 0; i < len(env); i++ {
			name, _ := untyped.Map(env[i])["name"].(string)
			later := env[i+1:]
			next := slices.IndexFunc(later, func(other any) bool { return untyped.Map(other)["name"] == name })
			if next < 0 || !expandReferences(untyped.Map(env[i]), name, later[:next+1]) {
				continue
			}
			warnings = append(warnings, newWarning(object.ID(),
				"container %v sets %s more than once; the last value is applied", container["name"], name))
			env = slices.Delete(env, i, i+1)
			container["env"] = env
			i--
		}
	}
	return warnings
}

// expandReferences substitutes the variable's value for $(NAME) in the variables that follow it. It returns false if
// one of them refers to a variable with valueFrom, whose value only the kubelet knows.
func expandReferences(variable map[string]any, name string, readers []any) bool {
	reference := "$(" + name + ")"
	value, _ := variable["value"].(string)
	for _, reader := range readers {
		text, _ := untyped.Map(reader)["value"].(string)
		if !strings.Contains(text, reference) {
			continue
		}
		if variable["valueFrom"] != nil {
			return false
		}
		untyped.Map(reader)["value"] = strings.NewReplacer("$$", "$$", reference, value).Replace(text)
	}
	return true
}

// podSpec returns the spec of the pods that a built-in object runs, or nil.
func podSpec(object *manifest.Object) map[string]any {
	switch kind := object.ID().GroupKind(); {
	case !kinds.BuiltIn(kind):
		return nil
	case kind == kindPod:
		return untyped.Map(object.Field("spec"))
	case kind.Kind == "CronJob":
		return untyped.Map(object.Field("spec", "jobTemplate", "spec", "template", "spec"))
	default:
		return untyped.Map(object.Field("spec", "template", "spec"))
	}
}
