package topology

import (
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/kube/kubeapi"
)

// SupportsField reports whether the cluster stores a field, which is named like
// apps/v1/Deployment.spec.template.spec.hostUsers. It returns false for every field of a kind that is not served.
//
// It is an error to name a built-in field that no Kubernetes release has, or a field of a served custom resource that
// was not probed.
func (f *Facts) SupportsField(name string) (bool, error) {
	parsed, err := kubeapi.ParseFieldName(name)
	if err != nil {
		return false, err
	}
	probed, wasProbed := f.Supports.Fields[name]
	path, builtIn, err := parsed.Path()
	life, _ := kubeapi.LifecycleOf(parsed.GroupVersionKind)
	minor := kubeapi.Minor(f.KubeVersion)
	served := slices.Contains(f.APIVersions, parsed.API())
	inFieldTable := builtIn && err == nil
	switch {
	case wasProbed && !inFieldTable:
		return probed, nil
	case err != nil:
		return false, err
	case !builtIn && served:
		return false, fmt.Errorf("the facts do not say whether the cluster supports %s: save them again with topoform detect --field %[1]s", name)
	case !builtIn, !served && minor < life.Introduced:
		return false, nil
	}
	// A field is supported only if the fields that contain it are too.
	dropped := func(step kubeapi.Path) bool { return !step.IsKept(f.Supports.Fields, minor) }
	return !slices.ContainsFunc(path.Prefixes(), dropped), nil
}

// WithFields returns a copy of f with the results of [ProbeFields] added.
func (f *Facts) WithFields(answers map[string]bool) *Facts {
	changed := *f
	if len(answers) > 0 {
		changed.Supports.Fields = map[string]bool{}
		maps.Copy(changed.Supports.Fields, f.Supports.Fields)
		maps.Copy(changed.Supports.Fields, answers)
	}
	return &changed
}

// CustomFields lists the fields of custom resources that have been probed.
func (f *Facts) CustomFields() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Supports.Fields)), isBuiltIn)
}

func isBuiltIn(field string) bool {
	parsed, _ := kubeapi.ParseFieldName(field)
	return kubeapi.Kind(parsed.API()) != nil
}

// fieldsAt returns the probe results that are valid for a minor version of Kubernetes. For a version other than f's
// own, only the results for custom resources are.
func (f *Facts) fieldsAt(minor int) map[string]bool {
	answers := maps.Clone(f.Supports.Fields)
	maps.DeleteFunc(answers, func(name string, _ bool) bool { return minor != kubeapi.Minor(f.KubeVersion) && isBuiltIn(name) })
	return answers
}
