package render

import (
	"encoding/json"
	"reflect"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/yamlvalue"
)

// These hooks give what Helm's functions do, sooner.

func (h hooks) ToYaml(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		return ""
	}
	printed, found := h.run.printed[string(encoded)]
	if !found {
		converted, _ := yaml.JSONToYAML(encoded)
		printed = strings.TrimSuffix(string(converted), "\n")
		h.run.printed[string(encoded)] = printed
	}
	return printed
}

func (hooks) FromYaml(document string) map[string]any {
	content, err := yamlvalue.Map([]byte(document), yamlvalue.Floats)
	if err != nil || content == nil {
		content = map[string]any{}
		if err := yaml.Unmarshal([]byte(document), &content); err != nil {
			content["Error"] = err.Error()
		}
	}
	return content
}

// DeepCopy spares maps and lists Sprig's reflection, which copies a chart's files byte by byte.
func (h hooks) DeepCopy(value any) any {
	if value == nil {
		return sprigCopy(nil)
	}
	return copyWith(value, func(leaf any) any {
		switch leaf := leaf.(type) {
		case nil, string, bool, int, int64, float64:
			return leaf
		case chartutil.Values:
			return chartutil.Values(h.DeepCopy(map[string]any(leaf)).(map[string]any))
		}
		// No function can change .Files.
		if reflect.TypeOf(leaf).ConvertibleTo(reflect.TypeFor[map[string][]byte]()) {
			return leaf
		}
		return sprigCopy(leaf)
	})
}

func sprigCopy(value any) any { return sprigFunctions()["deepCopy"].(func(any) any)(value) }

// Key is given a $ that stands as a key of dict, as it does when an argument before it is missing. Sprig would
// print the whole chart for it, with addresses that differ from run to run.
func (h hooks) Key(key any) any {
	if root, isMap := key.(chartutil.Values); isMap && is[*chartutil.Capabilities](root["Capabilities"]) {
		return "map[…]"
	}
	h.Finite(reflect.ValueOf(key))
	return key
}
