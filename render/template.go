package render

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/render/internal/instrument"
)

// templateCache reads each template once, however many passes and copies of a library chart there are.
type templateCache struct {
	dialect instrument.Dialect

	mutex  sync.Mutex
	byText map[string]*readTemplate
}

type readTemplate struct {
	*instrument.Template

	usesMoment bool
}

func (c *templateCache) read(file *chart.File) *readTemplate {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if read := c.byText[string(file.Data)]; read != nil {
		return read
	} else if c.byText == nil {
		c.byText = map[string]*readTemplate{}
	}
	// Nothing changes a chart's files, and a copy of each would be a tenth of a render's memory.
	text := unsafe.String(unsafe.SliceData(file.Data), len(file.Data))
	c.byText[text] = &readTemplate{instrument.Read(text, c.dialect), mentionsMoment(text)}
	return c.byText[text]
}

// instrument replaces the templates of a tree of charts with ones that call this run's hooks.
func (r *engineRun) instrument(root *chart.Chart, cache *templateCache, throughTpl bool) {
	type entry struct {
		*readTemplate

		path string
		file *chart.File
	}
	var entries []entry
	for _, c := range allCharts(root) {
		folder := c.ChartFullPath()
		c.Templates = slices.Clone(c.Templates)
		for i, file := range c.Templates {
			c.Templates[i] = &chart.File{Name: file.Name}
			entries = append(entries, entry{cache.read(file), path.Join(folder, file.Name), c.Templates[i]})
		}
	}
	// In the order in which their named templates win: Helm parses these from last to first.
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(strings.Count(a.path, "/")-strings.Count(b.path, "/"), strings.Compare(a.path, b.path))
	})
	winners := map[*instrument.Template]*chart.File{}
	for _, e := range entries {
		// Helm parses no other file of a library chart, so only a partial is sure to win.
		if winners[e.Template] == nil && isPartial(e.path) {
			winners[e.Template] = e.file
		} else if _, seen := winners[e.Template]; !seen {
			winners[e.Template] = nil
		}
		r.usesMoment = r.usesMoment || e.usesMoment
	}

	r.dialect, r.drawing = cache.dialect, instrument.FindDrawing(slices.Collect(maps.Keys(winners)), throughTpl)
	for _, e := range entries {
		switch {
		case !isPartial(e.path):
			e.file.Data = e.Rewrite(e.path, r.drawing)
		case winners[e.Template] == e.file:
			e.file.Data = e.Rewrite(instrument.NoFile, r.drawing)
		default:
			e.file.Data = e.Shadowed(r.drawing)
		}
	}
}

func isPartial(file string) bool { return strings.HasPrefix(path.Base(file), "_") }

// rewriteText instruments the text given to tpl. It returns "" for text that has no action.
func (r *engineRun) rewriteText(template string) string {
	if !strings.Contains(template, "{{") {
		return ""
	}
	rewritten, found := r.rewritten[template]
	if !found {
		rewritten = string(instrument.Read(template, r.dialect).Rewrite(instrument.NoFile, r.drawing))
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
	for _, after := range strings.Split(template, ".Release")[1:] {
		if !strings.HasPrefix(after, ".Name") && !strings.HasPrefix(after, ".Service") {
			return true
		}
	}
	return strings.Contains(template, `"Release"`)
}
