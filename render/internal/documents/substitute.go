package documents

import (
	"strings"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/tree"
)

// Substitute replaces each ${NAME}. It works on decoded strings, so a replacement is never read as YAML. It makes one
// pass, so a ${…} inside a replacement stays as it is.
func (s *Set) Substitute(variables map[string]string) (*Set, error) {
	if len(variables) == 0 {
		return s, nil
	}
	var pairs []string
	for name, text := range variables {
		pairs = append(pairs, "${"+name+"}", text)
	}
	replacer := strings.NewReplacer(pairs...)
	return s.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		for _, object := range objects {
			object.Object = tree.ReplaceText(object.Object, replacer.Replace).(map[string]any)
		}
		return objects, nil
	})
}
