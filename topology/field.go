package topology

import (
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/kube/kubeapi"
)

// SupportsField reports whether the cluster keeps a field, named as in apps/v1/Deployment.spec.template.spec.hostUsers.
// A kind that it does not serve supports none. It is an error to name a built-in field that no release has, or a field
// of a served custom resource that was not probed.
func (f *Facts) SupportsField(name string) (bool, error) {
	parsed, err := kubeapi.ParseFieldName(name)
	if err != nil {
		return false, err
	}
	probed, wasProbed := f.Supports.Fields[name]
	path, builtIn, err := parsed.Path()
	life, _ := kubeapi.LifecycleOf(parsed.GroupVersionKind)
	minor := kubeapi.Minor(f.KubeVersion)
	switch served := slices.Contains(f.APIVersions, parsed.API()); {
	case wasProbed && (!builtIn || err != nil):
		return probed, nil
	case err != nil:
		return false, err
	case !builtIn && served:
		return false, fmt.Errorf("the facts do not say whether the cluster supports %s: save them again with topoform detect --field %[1]s", name)
	case !builtIn, !served && minor < life.Introduced:
		return false, nil
	}
	dropped := func(step kubeapi.Path) bool { return !step.IsKept(f.Supports.Fields, minor) }
	return !slices.ContainsFunc(path.Prefixes(), dropped), nil
}

// WithFields returns a copy of f with more answers of [ProbeFields].
func (f *Facts) WithFields(answers map[string]bool) *Facts {
	changed := *f
	if len(answers) > 0 {
		changed.Supports.Fields = map[string]bool{}
		maps.Copy(changed.Supports.Fields, f.Supports.Fields)
		maps.Copy(changed.Supports.Fields, answers)
	}
	return &changed
}

// CustomFields lists the fields of custom resources that have an answer.
func (f *Facts) CustomFields() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Supports.Fields)), isBuiltIn)
}

func isBuiltIn(field string) bool {
	parsed, _ := kubeapi.ParseFieldName(field)
	return kubeapi.Kind(parsed.API()) != nil
}

// fieldsAt returns the answers that still hold at a release: at another one, only those about custom resources.
func (f *Facts) fieldsAt(minor int) map[string]bool {
	answers := maps.Clone(f.Supports.Fields)
	maps.DeleteFunc(answers, func(name string, _ bool) bool { return minor != kubeapi.Minor(f.KubeVersion) && isBuiltIn(name) })
	return answers
}
