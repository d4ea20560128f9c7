package render

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"unsafe"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/render/internal/instrument"
)

// templateCache reads each template once, however many passes and copies of a library chart there are.
type templateCache struct {
	dialect instrument.Dialect
	byText  parallel.Once[string, *instrument.Template]
}

func (c *templateCache) read(file *chart.File) *instrument.Template {
	text := asText(file.Data)
	read, _ := c.byText.Do(text, func() (*instrument.Template, error) { return instrument.Read(text, c.dialect), nil })
	return read
}

// asText makes no copy. Nothing changes a chart's files, and copies would be a tenth of a render's memory.
func asText(file []byte) string { return unsafe.String(unsafe.SliceData(file), len(file)) }

// chartTemplate is one template file of a tree of charts.
type chartTemplate struct {
	*instrument.Template

	path  string
	file  *chart.File
	chart *chart.Chart
	cuts  instrument.Cuts
}

// chartTemplates gives the charts template files of their own. It lists them in the order in which their named
// templates win: Helm parses these from last to first.
func chartTemplates(root *chart.Chart, cache *templateCache) ([]*chartTemplate, error) {
	var templates []*chartTemplate
	for _, c := range allCharts(root) {
		folder := c.ChartFullPath()
		c.Templates = slices.Clone(c.Templates)
		for i, file := range c.Templates {
			c.Templates[i] = new(*file)
			templates = append(templates, &chartTemplate{path: path.Join(folder, file.Name), file: c.Templates[i], chart: c})
		}
	}
	err := parallel.Each(templates, func(t *chartTemplate) error {
		t.Template = cache.read(t.file)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(templates, func(a, b *chartTemplate) int {
		return cmp.Or(strings.Count(a.path, "/")-strings.Count(b.path, "/"), strings.Compare(a.path, b.path))
	})
	return templates, nil
}

// instrument replaces the templates of a tree of charts with ones that call this run's hooks.
func (r *engineRun) instrument(root *chart.Chart, cache *templateCache, values map[string]any, tactics *tactics) error {
	if tactics.guarded {
		cache = &templateCache{dialect: cache.dialect | instrument.Guarded}
	}
	templates, err := chartTemplates(root, cache)
	if err != nil {
		return err
	}
	winners := map[*instrument.Template]*chart.File{}
	for _, t := range templates {
		// Helm parses no other file of a library chart, so only a partial is sure to win.
		if winners[t.Template] == nil && isPartial(t.path) {
			winners[t.Template] = t.file
		} else if _, seen := winners[t.Template]; !seen {
			winners[t.Template] = nil
		}
	}

	distinct, texts := slices.Collect(maps.Keys(winners)), likelyTplTexts(root, values)
	r.dialect, r.drawing = cache.dialect, instrument.FindDrawing(distinct, tactics.throughTpl)
	if !tactics.throughTpl && !tactics.noGuess && slices.ContainsFunc(texts, func(t *instrument.Template) bool { return t.Draws(r.drawing) }) {
		tactics.throughTpl, tactics.guessed, r.drawing = true, true, instrument.FindDrawing(distinct, true)
	}
	if !tactics.whole {
		prune(instrument.NewPruner(distinct), templates, texts, values)
	}
	for _, t := range templates {
		switch {
		case !isPartial(t.path):
			t.file.Data = t.Rewrite(t.path, r.drawing, t.cuts)
		case winners[t.Template] == t.file:
			t.file.Data = t.Rewrite(instrument.NoFile, r.drawing, t.cuts)
		default:
			t.file.Data = t.Shadowed(r.drawing)
		}
		r.usesMoment = r.usesMoment || mentionsMoment(asText(t.file.Data))
	}
	return nil
}

func isPartial(file string) bool { return strings.HasPrefix(path.Base(file), "_") }

// rewriteText instruments the text given to tpl. It returns "" for text that has no action.
func (r *engineRun) rewriteText(template string) string {
	if !strings.Contains(template, "{{") {
		return ""
	}
	rewritten, found := r.rewritten[template]
	if !found {
		rewritten = string(instrument.Read(template, r.dialect).Rewrite(instrument.NoFile, r.drawing, nil))
		r.rewritten[template] = rewritten
		r.usesMoment = r.usesMoment || mentionsMoment(template)
	}
	return rewritten
}

// allCharts lists c and the charts below it, each once, though two aliases of a chart share its subcharts.
func allCharts(c *chart.Chart) []*chart.Chart {
	charts := []*chart.Chart{c}
	for i := 0; i < len(charts); i++ {
		for _, subchart := range charts[i].Dependencies() {
			if !slices.Contains(charts, subchart) {
				charts = append(charts, subchart)
			}
		}
	}
	return charts
}

// mentionsMoment errs on the side of yes, as for a .Release that is passed on whole.
func mentionsMoment(template string) bool {
	for after := template; ; {
		before, rest, found := strings.Cut(after, "Release")
		if after = rest; !found {
			return false
		}
		isField := strings.HasSuffix(before, ".") && !strings.HasPrefix(after, ".Name") && !strings.HasPrefix(after, ".Service")
		if isField || strings.HasSuffix(before, `"`) && strings.HasPrefix(after, `"`) {
			return true
		}
	}
}
