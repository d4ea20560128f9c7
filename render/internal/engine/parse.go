package engine

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/render/internal/helm"
)

// Parser parses templates, and keeps their trees for as long as it lives. The zero value is ready, and safe
// for concurrent use.
type Parser struct {
	// By their text, the copies of a library chart in many subcharts are parsed once.
	byFile parallel.Once[chartFile, *parsed]
	byText parallel.Once[source, *parsed]

	mutex sync.Mutex
	// texts holds what tpl was given, and textBytes its size.
	texts     map[source]*parsed
	textBytes int
}

// maxTextBytes bounds Parser.texts, since templates can compute any number of texts.
const maxTextBytes = 1 << 20

// dialect says which functions a template has, and what a missing key means.
type dialect struct {
	helm     helm.Version
	ofValues bool
	// ofManifests is for the templates in a folder of manifests.
	ofManifests bool
	// traced templates report what they read.
	traced bool
}

func (d dialect) missingKey() string {
	if d.ofValues {
		return "missingkey=error"
	}
	return "missingkey=zero"
}

// seesFacts reports whether templates have .Topology and supportsField.
func (d dialect) seesFacts() bool { return d.ofValues || d.ofManifests }

func (d dialect) untraced() dialect {
	d.traced = false
	return d
}

type chartFile struct {
	*chart.File
	dialect dialect
}

type source struct {
	text    string
	dialect dialect
}

// parsed is a text's trees. Runs share them, and never change them.
type parsed struct {
	top *parse.Tree
	// named holds what the text defines.
	named map[string]*parse.Tree
}

func (p *Parser) parseFiles(files []*file, d dialect) ([]*parsed, error) {
	return parallel.Map(files, func(f *file) (*parsed, error) {
		trees, err := p.parseFile(f, d)
		if err != nil {
			return nil, &Error{Message: f.path + strings.TrimPrefix(err.Error(), errorPrefix)}
		}
		return trees, nil
	})
}

func (p *Parser) parseFile(f *file, d dialect) (*parsed, error) {
	once := func(text string) (*parsed, error) {
		return p.byText.Do(source{text, d}, func() (*parsed, error) { return parseText(text, d) })
	}
	if f.source == nil {
		return once(f.text)
	}
	return p.byFile.Do(chartFile{f.source, d}, func() (*parsed, error) { return once(string(f.source.Data)) })
}

func (p *Parser) parseTpl(text string, d dialect) (*parsed, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if trees, found := p.texts[source{text, d}]; found {
		return trees, nil
	}
	trees, err := parseText(text, d)
	if err != nil {
		return nil, err
	}
	if p.texts == nil || p.textBytes > maxTextBytes {
		p.texts, p.textBytes = map[source]*parsed{}, 0
	}
	p.texts[source{text, d}] = trees
	p.textBytes += len(text)
	return trees, nil
}

// topName is the name under which a text is parsed. One text may serve several files, so its trees name
// none: an error gets its file from the run.
const topName = "\x00"

// errorPrefix comes before the line number in an error of text/template.
const errorPrefix = "template: " + topName

func parseText(text string, d dialect) (*parsed, error) {
	trees := map[string]*parse.Tree{}
	if _, err := parse.New(topName).Parse(text, "", "", trees, functionNames[d.untraced()]()); err != nil {
		return nil, err
	}
	for _, tree := range trees {
		if d.ofValues {
			exemptLookups(tree)
		}
		annotate(tree, text)
		if d.traced {
			addTracing(tree)
		}
	}
	top := trees[topName]
	delete(trees, topName)
	return &parsed{top: top, named: trees}, nil
}

// addTo adds the top level under name, and the named templates. It reports each that has taken effect.
func (p *parsed) addTo(set *template.Template, name string, added func(name string)) {
	add := func(name string, tree *parse.Tree) {
		// An empty template does not replace another.
		t, _ := set.AddParseTree(name, tree) // It never fails.
		if set.Lookup(name) == t {
			added(name)
		}
	}
	for defined, tree := range p.named {
		add(defined, tree)
	}
	add(name, p.top)
}

// functionNames holds, for each dialect, what the parser accepts as a function.
var functionNames = func() map[dialect]func() map[string]any {
	all := map[dialect]func() map[string]any{}
	for _, d := range []dialect{
		{helm: helm.V3}, {helm: helm.V3, ofValues: true}, {helm: helm.V3, ofManifests: true},
		{helm: helm.V4}, {helm: helm.V4, ofValues: true}, {helm: helm.V4, ofManifests: true},
	} {
		all[d] = sync.OnceValue(func() map[string]any {
			names := maps.Clone(pureFunctions(d.helm))
			for _, name := range strings.Fields(fmt.Sprintln(builtinNames, runFunctionNames, randomNames)) {
				names[name] = true
			}
			if d.ofValues {
				maps.Copy(names, environmentFunctions(nil))
			}
			if d.seesFacts() {
				names["supportsField"] = true
			}
			return names
		})
	}
	return all
}()

const builtinNames = "and call eq ge gt index le len lt ne not or slice"
