package render

import (
	"bytes"
	"path"
	"strings"
	"unicode/utf8"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/render/internal/instrument"
)

// prune cuts from the templates what is unlikely to run. texts are those that tpl may be given.
func prune(pruner *instrument.Pruner, templates []*chartTemplate, texts []*instrument.Template, values map[string]any) {
	for _, text := range texts {
		pruner.Run(text, nil)
	}
	for _, t := range templates {
		t.cuts = pruner.Run(t.Template, valuesOf(t.chart, values))
	}
	for _, t := range templates {
		t.cuts = append(t.cuts, pruner.Unneeded(t.Template)...)
	}
}

func valuesOf(c *chart.Chart, root map[string]any) map[string]any {
	if c.IsRoot() {
		return root
	}
	values, _ := valuesOf(c.Parent(), root)[c.Name()].(map[string]any)
	return values
}

// likelyTplTexts reads the values and the charts' files that have an action in them.
func likelyTplTexts(root *chart.Chart, values map[string]any) (texts []*instrument.Template) {
	for _, value := range scalars(values) {
		if text, isText := value.(string); isText && strings.Contains(text, "{{") {
			texts = append(texts, instrument.Read(text, instrument.Chart))
		}
	}
	for _, c := range allCharts(root) {
		for _, file := range c.Files {
			if !strings.HasPrefix(file.Name, "crds/") && path.Ext(file.Name) != ".md" && bytes.Contains(file.Data, []byte("{{")) && utf8.Valid(file.Data) {
				texts = append(texts, instrument.Read(asText(file.Data), instrument.Chart))
			}
		}
	}
	return texts
}
