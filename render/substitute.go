package render

import (
	"strings"

	"github.com/topoform/topoform/manifest"
)

// substitute works on decoded strings, so that no replacement can become YAML, and in one pass, so that
// none is substituted again.
func (o *Output) substitute(variables map[string]string) error {
	var pairs []string
	for name, text := range variables {
		pairs = append(pairs, "${"+name+"}", text)
	}
	replacer := strings.NewReplacer(pairs...)
	return o.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		for _, object := range objects {
			object.Object = replaceText(object.Object, replacer).(map[string]any)
		}
		return objects, nil
	})
}

func replaceText(value any, replacer *strings.Replacer) any {
	switch value := value.(type) {
	case string:
		return replacer.Replace(value)
	case []any:
		for i, item := range value {
			value[i] = replaceText(item, replacer)
		}
	case map[string]any:
		replaced := make(map[string]any, len(value))
		for key, item := range value {
			replaced[replacer.Replace(key)] = replaceText(item, replacer)
		}
		return replaced
	}
	return value
}
