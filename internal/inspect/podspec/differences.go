package podspec

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Differences names the parts in which two templates differ, such as "image of web", and never their values.
// Any difference makes a controller replace the pods.
func Differences(before, after *corev1.PodTemplateSpec) []string {
	var parts []string
	for _, field := range differingFields(before.Spec, after.Spec) {
		switch field {
		case "containers":
			parts = append(parts, containerDifferences(field, before.Spec.Containers, after.Spec.Containers)...)
		case "initContainers":
			parts = append(parts, containerDifferences(field, before.Spec.InitContainers, after.Spec.InitContainers)...)
		default:
			parts = append(parts, field)
		}
	}
	for _, key := range DifferingKeys(before.Annotations, after.Annotations) {
		parts = append(parts, "annotation "+key)
	}
	for _, key := range DifferingKeys(before.Labels, after.Labels) {
		parts = append(parts, "label "+key)
	}
	return parts
}

func containerDifferences(list string, before, after []corev1.Container) []string {
	if !slices.EqualFunc(before, after, func(a, b corev1.Container) bool { return a.Name == b.Name }) {
		return []string{list}
	}
	var parts []string
	for i, container := range after {
		for _, field := range differingFields(before[i], container) {
			parts = append(parts, field+" of "+container.Name)
		}
	}
	return parts
}

// differingFields returns the JSON names of the fields in which two API structs differ. 1000m equals 1, and an empty
// list equals nil.
func differingFields[T any](a, b T) []string {
	var names []string
	first, second := reflect.ValueOf(a), reflect.ValueOf(b)
	for i := range first.NumField() {
		if !equality.Semantic.DeepEqual(first.Field(i).Interface(), second.Field(i).Interface()) {
			name, _, _ := strings.Cut(first.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// DifferingKeys returns, in order, the keys that only one map has or whose values differ.
func DifferingKeys(a, b map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		first, inA := a[key]
		second, inB := b[key]
		return inA == inB && first == second
	})
}
