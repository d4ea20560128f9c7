package apply

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// dropRepeatedEnv keeps the last of a container's variables of one name, which is the one that the pod
// would see. Server-side apply refuses a list with both.
func dropRepeatedEnv(it *item) error {
	spec := podSpec(it.Object)
	for _, container := range slices.Concat(asList(spec["initContainers"]), asList(spec["containers"])) {
		container := asMap(container)
		env := asList(container["env"])
		for i := 0; i < len(env); i++ {
			name, _ := asMap(env[i])["name"].(string)
			later := env[i+1:]
			next := slices.IndexFunc(later, func(other any) bool { return asMap(other)["name"] == name })
			if next < 0 || !expandReferences(asMap(env[i]), name, later[:next+1]) {
				continue
			}
			it.warnings = append(it.warnings, warning(it.ID(),
				"container %v sets %s more than once; the last value is applied", container["name"], name))
			env = slices.Delete(env, i, i+1)
			container["env"] = env
			i--
		}
	}
	return nil
}

// expandReferences writes the variable's value in place of $(NAME) in those that read it. It fails
// where one is read whose value only the kubelet knows.
func expandReferences(variable map[string]any, name string, readers []any) bool {
	reference := "$(" + name + ")"
	value, _ := variable["value"].(string)
	for _, reader := range readers {
		text, _ := asMap(reader)["value"].(string)
		if !strings.Contains(text, reference) {
			continue
		}
		if variable["valueFrom"] != nil {
			return false
		}
		asMap(reader)["value"] = strings.NewReplacer("$$", "$$", reference, value).Replace(text)
	}
	return true
}

// podSpec returns the spec of the pods that a built-in object runs, or nil.
func podSpec(object *manifest.Object) map[string]any {
	switch kind := object.ID().GroupKind(); {
	case !kinds.BuiltIn(kind):
		return nil
	case kind == kindPod:
		return asMap(object.Field("spec"))
	case kind.Kind == "CronJob":
		return asMap(object.Field("spec", "jobTemplate", "spec", "template", "spec"))
	default:
		return asMap(object.Field("spec", "template", "spec"))
	}
}
