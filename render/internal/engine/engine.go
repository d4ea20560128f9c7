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

// Options are what a run of templates takes from outside them.
type Options struct {
	Helm helm.Version
	// Clock is what templates take for the present.
	Clock time.Time
	// Lookup returns nil for what does not exist. Its result is not changed.
	Lookup func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)
	// Random returns the functions that [RandomFunctions] names. Each takes a [Site] before its own arguments.
	Random func(*CallStack) template.FuncMap
	// SupportsField is the function of that name, for the templates that see facts.
	SupportsField func(name string) (bool, error)
	// Waived holds the messages with which fail does nothing.
	Waived []string
	// OnRendered, if set, is given each file's text as soon as the file has run.
	OnRendered func(path, text string)
	// Tracker, if set, is told what a chart's templates do with values. They are then parsed anew, and run slower.
	Tracker *reads.Tracker
}

// Result is what a run printed, and what it read.
type Result struct {
	// Files holds the text of each template by its path.
	Files map[string]string
	// UsesClock is set if the time was read, and UsesRelease if that or the release's revision may have been.
	UsesClock, UsesRelease bool
	// AskedAPIs are the arguments of .Capabilities.APIVersions.Has, and ReadAPIList is set if a template may have seen
	// that list in any other way. Both are also filled in when the run fails.
	AskedAPIs   []string
	ReadAPIList bool
}

// RenderChart runs the templates of a chart and its subcharts. The templates may change what globals holds.
func (p *Parser) RenderChart(ctx context.Context, root *chart.Chart, globals Globals, options Options) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit.RenderTime, limit.ErrRenderTime)
	defer cancel()

	files := chartFiles(root, globals, options.Helm)
	r := newRun(ctx, p, dialect{helm: options.Helm, ofManifests: globals.Surroundings != nil, traced: options.Tracker != nil}, options)
	err := r.renderFiles(files)
	return r.result, err
}

// ValuesTemplate is a template of values. Unlike a chart's, it fails on a missing key.
type ValuesTemplate struct {
	// Name stands in errors, and ID in the call stack.
	Name, ID string
	Text     string
	Dot      map[string]any
	// Env is nil for a template that may not read the environment.
	Env func(name string) string
}

// RenderValues runs a template of values. The result has one file, under the template's name.
func (p *Parser) RenderValues(ctx context.Context, t ValuesTemplate, options Options) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit.RenderTime, limit.ErrRenderTime)
	defer cancel()

	f := &file{path: t.Name, text: t.Text, context: t.Dot}
	r := newRun(ctx, p, dialect{helm: options.Helm, ofValues: true}, options)
	maps.Copy(r.callerFunctions, environmentFunctions(t.Env))
	r.stack.valuesID = t.ID
	if err := p.parseFiles([]*file{f}, r.dialect); err != nil {
		return Result{}, err
	}
	r.set.addFiles([]*file{f})
	err := r.renderFile(f)
	return r.result, err
}

// run is one pass over a set of templates. It is for one goroutine.
type run struct {
	Options
	ctx     context.Context
	parser  *Parser
	dialect dialect

	// set holds the templates that can be called now, and definedIn the file that each came from.
	set       *templateSet
	definedIn map[string]string
	stack     *CallStack
	usage     usage
	// ownFunctions are bound to this run, and callerFunctions have been given to it.
	ownFunctions, callerFunctions template.FuncMap
	// asked is result.AskedAPIs as a set.
	asked  map[string]bool
	result Result
}

func newRun(ctx context.Context, parser *Parser, d dialect, options Options) *run {
	r := &run{
		Options: options, ctx: ctx, parser: parser, dialect: d,
		definedIn: map[string]string{}, stack: &CallStack{}, usage: usage{credit: -startingDebt},
		asked: map[string]bool{}, result: Result{Files: map[string]string{}},
	}
	r.ownFunctions, r.callerFunctions = r.functions(), options.Random(r.stack)
	if d.traced {
		maps.Copy(r.ownFunctions, r.tracedBuiltins())
	}
	r.set = newTemplateSet(r)
	return r
}

// renderFiles runs each file that is not a partial. Only the files that define named templates have to be parsed before
// the first one runs. As in Helm, a syntax error in any file is reported in place of an error of execution.
func (r *run) renderFiles(files []*file) error {
	if r.parser.parseFiles(definingFiles(files), r.dialect) != nil {
		return r.parser.parseFiles(files, r.dialect)
	}
	r.parser.parseInBackground(files, r.dialect)
	r.set.addFiles(files)
	var err error
	for _, f := range files {
		if err == nil && !isPartial(f.path) {
			f.enterContext()
			err = r.renderFile(f)
		}
	}
	return cmp.Or(r.parser.parseFiles(files, r.dialect), err)
}

func (r *run) renderFile(f *file) (err error) {
	// text/template passes on the runtime errors of its own reflection.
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
		return inFile(f.path, err)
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
		return "", r.explain(err, dot)
	}
	return out.text.String(), nil
}

// withoutNoValue removes what text/template prints for a missing key of a map.
func withoutNoValue(text string) string {
	return strings.ReplaceAll(text, "<no value>", "")
}
