package engine

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/render/internal/helm"
)

// Parser parses one chart's templates and keeps the trees for all later runs. The zero value is ready, and safe for
// concurrent use.
type Parser struct {
	// byFile saves hashing a file's text on each run. byText is for the texts that are in no file.
	byFile parallel.Once[chartFile, *parsedText]
	byText parallel.Once[source, *parsedText]

	// defines holds the results of mayDefine.
	defines parallel.Once[*chart.File, bool]
	// started holds the dialects for which ParseAhead has been called.
	started sync.Map

	// These hold the results of tpl's parsing, of toYaml by the value's JSON, and of fromYaml. Charts call each of them
	// many times with the same argument, such as their labels.
	tplTexts    memo[source, *parsedText]
	encodedYAML memo[string, string]
	decodedYAML memo[string, map[string]any]
}

// dialect is a kind of template. It decides which functions exist, and what a missing key means.
type dialect struct {
	helm               helm.Version
	isValuesTemplate   bool
	isManifestTemplate bool
	// traced is set for templates that report which values they read.
	traced bool
}

func (d dialect) missingKey() string {
	if d.isValuesTemplate {
		return "missingkey=error"
	}
	return "missingkey=zero"
}

// seesFacts reports whether templates have .Topology and supportsField.
func (d dialect) seesFacts() bool { return d.isValuesTemplate || d.isManifestTemplate }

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

// parsedText holds the trees of one text. Runs share them, and never change them.
type parsedText struct {
	top *parse.Tree
	// named holds the templates that the text defines.
	named map[string]*parse.Tree
	// functions holds the names of the functions that the text calls, and callees those in its template actions.
	functions, callees []string
}

// all visits the named templates, and then the top level under the given name.
func (p *parsedText) all(name string) iter.Seq2[string, *parse.Tree] {
	return func(yield func(string, *parse.Tree) bool) {
		for definedName, tree := range p.named {
			if !yield(definedName, tree) {
				return
			}
		}
		yield(name, p.top)
	}
}

// ParseAhead starts to parse a chart's own files in the background, for a run that is to follow once its values are known.
func (p *Parser) ParseAhead(sources []*chart.File, version helm.Version) {
	d := dialect{helm: version}
	if _, wasStarted := p.started.LoadOrStore(d, true); wasStarted {
		return
	}
	files := make([]*file, len(sources))
	for i, source := range sources {
		files[i] = &file{path: source.Name, source: source}
	}
	p.parseInBackground(p.definingFiles(files), d)
}

// parseInBackground leaves it to later calls of parseFile to report errors.
func (p *Parser) parseInBackground(files []*file, d dialect) {
	unparsed := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return p.byFile.Has(chartFile{f.source, d}) })
	if len(unparsed) == 0 {
		return
	}
	parallel.NewGroup(1).Go(func() error {
		return parallel.Each(unparsed, func(f *file) error {
			_, err := p.parseFile(f, d)
			runtime.Gosched() // The run may be waiting for this file, and all processors may be busy parsing.
			return err
		})
	})
}

func (p *Parser) definingFiles(files []*file) []*file {
	return slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !p.mayDefine(f) })
}

// mayDefine reports whether a file may hold a define or a block action, without parsing it.
func (p *Parser) mayDefine(f *file) bool {
	if f.source == nil {
		return true
	}
	defines, _ := p.defines.Do(f.source, func() (bool, error) {
		return bytes.Contains(f.source.Data, []byte("define")) || bytes.Contains(f.source.Data, []byte("block")), nil
	})
	return defines
}

// parseFiles parses in parallel, and returns the error of the first file that is invalid.
func (p *Parser) parseFiles(files []*file, d dialect) error {
	return parallel.Each(files, func(f *file) error {
		if _, err := p.parseFile(f, d); err != nil {
			return &Error{Message: f.path + strings.TrimPrefix(err.Error(), errorPrefix)}
		}
		return nil
	})
}

func (p *Parser) parseFile(f *file, d dialect) (*parsedText, error) {
	if f.source == nil {
		return p.byText.Do(source{f.text, d}, func() (*parsedText, error) { return parseShared(f.text, d) })
	}
	return p.byFile.Do(chartFile{f.source, d}, func() (*parsedText, error) { return parseShared(string(f.source.Data), d) })
}

// sharedTexts lets the copies of a library chart, in many charts and subcharts, be parsed once. The key is the text
// itself, so an entry cannot go stale, and it is freed with the last Parser that uses it.
var sharedTexts parallel.Weak[source, parsedText]

func parseShared(text string, d dialect) (*parsedText, error) {
	return sharedTexts.Do(source{text, d}, func() (parsedText, error) { return parseText(text, d) })
}

// parseTpl returns nil for a text that does not parse.
func (p *Parser) parseTpl(text string, d dialect) *parsedText {
	return p.tplTexts.get(source{text, d}, len(text), func() *parsedText {
		trees, _ := parseShared(text, d)
		return trees
	})
}

// topLevelName is the name under which every text is parsed. Several files may have the same text, so the trees cannot
// name a file. The run adds the file to an error later.
const topLevelName = "\x00"

// errorPrefix comes before the line number in an error of text/template.
const errorPrefix = "template: " + topLevelName

func parseText(text string, d dialect) (parsedText, error) {
	trees := map[string]*parse.Tree{}
	if _, err := parse.New(topLevelName).Parse(text, "", "", trees, functionNames[d.untraced()]()); err != nil {
		return parsedText{}, err
	}
	result := parsedText{top: trees[topLevelName], named: trees}
	for _, tree := range trees {
		if d.isValuesTemplate {
			allowMissingKeysInLookups(tree)
		}
		annotate(tree, text, &result)
		if d.traced {
			addTracing(tree)
		}
	}
	delete(trees, topLevelName)
	return result, nil
}

// functionNames holds, for each dialect, the names that the parser accepts as functions.
var functionNames = func() map[dialect]func() map[string]any {
	all := map[dialect]func() map[string]any{}
	for _, d := range []dialect{
		{helm: helm.V3}, {helm: helm.V3, isValuesTemplate: true}, {helm: helm.V3, isManifestTemplate: true},
		{helm: helm.V4}, {helm: helm.V4, isValuesTemplate: true}, {helm: helm.V4, isManifestTemplate: true},
	} {
		all[d] = sync.OnceValue(func() map[string]any {
			names := maps.Clone(pureFunctions(d.helm))
			for _, name := range strings.Fields(fmt.Sprintln(builtinNames, runFunctionNames, randomNames)) {
				names[name] = true
			}
			if d.isValuesTemplate {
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
