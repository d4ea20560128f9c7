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
			object.Object = replaceText(object.Object, replacer.Replace).(map[string]any)
		}
		return objects, nil
	})
}
