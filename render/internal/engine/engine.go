package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/limit"
	"github.com/topoform/topoform/render/internal/reads"
)

// Options are the inputs of a run, other than the templates and their values.
type Options struct {
	Helm helm.Version
	// Clock is the time that now returns.
	Clock time.Time
	// Lookup returns nil for an object that does not exist. The engine does not change the result.
	Lookup func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)
	// Random returns the functions that [RandomFunctions] names. Each takes a [Site] before its own arguments.
	Random func(*CallStack) template.FuncMap
	// SupportsField implements supportsField, for the templates that can read .Topology.
	SupportsField func(name string) (bool, error)
	// Waived holds the messages for which the function fail does nothing.
	Waived []string
	// OnRendered, if set, is given each file's text as soon as the file has run.
	OnRendered func(path, text string)
	// Tracker, if set, records which values the templates read. That needs separate trees, and makes the run slower.
	Tracker *reads.Tracker
}

// Result holds the output of a run, and says which inputs the output may depend on.
type Result struct {
	// Files holds the text of each template by its path.
	Files map[string]string
	// UsesClock is set if a template read the time. UsesRelease is set if one may have read the time, the revision, or
	// whether this is an upgrade.
	UsesClock, UsesRelease bool
	// AskedAPIs are the arguments of .Capabilities.APIVersions.Has, and ReadAPIList is set if a template may have seen
	// that list in any other way. Both are also filled in when the run fails.
	AskedAPIs   []string
	ReadAPIList bool
}

// RenderChart runs the templates of a chart and its subcharts. Templates can change the maps in globals, with set or
// merge.
func (p *Parser) RenderChart(ctx context.Context, root *chart.Chart, globals Globals, options Options) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit.RenderTime, limit.ErrRenderTime)
	defer cancel()

	files := chartFiles(root, globals, options.Helm)
	r := newRun(ctx, p, dialect{helm: options.Helm, isManifestTemplate: globals.ManifestContext != nil, traced: options.Tracker != nil}, options)
	err := r.renderFiles(files)
	return r.result, err
}

// ValuesTemplate is a template of computed values. Unlike a chart's template, it fails on a missing key.
type ValuesTemplate struct {
	// Name identifies the template in errors, and ID identifies it in the call stack.
	Name, ID string
	Text     string
	Dot      map[string]any
	// Env is nil for a template that may not read environment variables.
	Env func(name string) string
}

// RenderValues runs a template of computed values. The result has one file, under the template's name.
func (p *Parser) RenderValues(ctx context.Context, t ValuesTemplate, options Options) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit.RenderTime, limit.ErrRenderTime)
	defer cancel()

	f := &file{path: t.Name, text: t.Text, context: t.Dot}
	r := newRun(ctx, p, dialect{helm: options.Helm, isValuesTemplate: true}, options)
	maps.Copy(r.givenFunctions, environmentFunctions(t.Env))
	r.stack.valuesID = t.ID
	if err := p.parseFiles([]*file{f}, r.dialect); err != nil {
		return Result{}, err
	}
	r.set.addFiles([]*file{f})
	err := r.renderFile(f)
	return r.result, err
}

// run is one execution of a set of templates. It is not safe for concurrent use.
type run struct {
	Options
	ctx     context.Context
	parser  *Parser
	dialect dialect

	// set holds the templates that can be called, and definedIn maps the name of each to the path of its file.
	set       *templateSet
	definedIn map[string]string
	stack     *CallStack
	usage     usage
	// boundFunctions are methods of this run. givenFunctions come from the caller.
	boundFunctions, givenFunctions template.FuncMap
	// asked is result.AskedAPIs as a set.
	asked  map[string]bool
	result Result
}

func newRun(ctx context.Context, parser *Parser, d dialect, options Options) *run {
	r := &run{
		Options: options, ctx: ctx, parser: parser, dialect: d,
		definedIn: map[string]string{}, stack: &CallStack{}, usage: usage{measureCredit: -initialDebt},
		asked: map[string]bool{}, result: Result{Files: map[string]string{}},
	}
	r.boundFunctions = r.functions()
	r.givenFunctions = options.Random(r.stack)
	if d.traced {
		maps.Copy(r.boundFunctions, r.tracedBuiltins())
	}
	r.set = newTemplateSet(r)
	return r
}

// renderFiles runs each file that is not a partial. Only the files that define named templates have to be parsed before
// the first one runs. As in Helm, a syntax error in any file is reported in place of an error of execution.
func (r *run) renderFiles(files []*file) error {
	if r.parser.parseFiles(r.parser.definingFiles(files), r.dialect) != nil {
		return r.parser.parseFiles(files, r.dialect)
	}
	r.parser.parseInBackground(files, r.dialect)
	r.set.addFiles(files)
	var err error
	for _, f := range files {
		if err == nil && !isPartial(f.path) {
			f.setTemplateInfo()
			err = r.renderFile(f)
		}
	}
	return cmp.Or(r.parser.parseFiles(files, r.dialect), err)
}

func (r *run) renderFile(f *file) (err error) {
	// text/template does not recover from a runtime panic in its own use of reflection.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: %v", f.path, cause)
		}
	}()
	if _, err := r.parser.parseFile(f, r.dialect); err != nil {
		return err
	}
	r.stack.startFile(f.path)
	text, err := r.execute(r.set.lookup(f.path), f.context)
	if err != nil {
		return withFilePosition(f.path, err)
	}
	r.usage.printed += len(text)
	r.result.Files[f.path] = withoutNoValue(text)
	if r.OnRendered != nil {
		r.OnRendered(f.path, r.result.Files[f.path])
	}
	return nil
}

func (r *run) execute(t *template.Template, dot any) (string, error) {
	out := output{usage: &r.usage}
	err := t.Execute(&out, dot)
	r.usage.printed -= out.text.Len()
	if err != nil {
		return "", r.convertError(err, dot)
	}
	return out.text.String(), nil
}

// withoutNoValue removes what text/template prints for a missing key of a map.
func withoutNoValue(text string) string {
	return strings.ReplaceAll(text, "<no value>", "")
}
