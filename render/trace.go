package render

import (
	"context"

	"github.com/topoform/topoform/render/internal/reads"
	"github.com/topoform/topoform/render/internal/values"
)

// Reads records which values a chart's templates read in one render.
type Reads struct {
	// AskedAPIs are the arguments of .Capabilities.APIVersions.Has.
	AskedAPIs []string

	tree     *reads.Tree
	usage    *values.Usage
	apiUsage APIUsage
}

// APIUsage returns what the traced render has learned about the served APIs.
func (r *Reads) APIUsage() APIUsage { return r.apiUsage }

// Trace runs a chart's templates once, with fixed generated values, and records which values they read. If a template
// fails, it returns the error together with what was read until then.
func Trace(ctx context.Context, in Input) (*Reads, error) {
	traced := &Reads{}
	err := runSinglePass(ctx, in, func(ctx context.Context, p *pass) error {
		defer func() { traced.apiUsage = p.apiUsage() }()
		globals, err := p.globals(ctx)
		if err != nil {
			return err
		}
		traced.usage, err = p.coalesced.Usage(p.Values.user, p.userValues, p.computeFunc(ctx))
		if err != nil {
			return err
		}
		options := p.engineOptions()
		options.Tracker = p.coalesced.Track()
		result, err := p.Chart.templates.RenderChart(ctx, p.coalesced.Chart, globals, options)
		p.recordUsage(result)
		traced.tree = options.Tracker.Tree()
		traced.AskedAPIs = result.AskedAPIs
		return err
	})
	return traced, err
}

// ValueRead is a value that a template asked for. The value need not exist.
type ValueRead struct {
	// Path holds the keys from the top of the values. The key of a list item is its index.
	Path []string
	// Whole is set if everything below the value may have been read too, as by toYaml.
	Whole bool
}

// Values lists the values that were asked for, sorted, with each map before its keys.
func (r *Reads) Values() []ValueRead {
	var all []ValueRead
	for path, read := range r.tree.All() {
		all = append(all, ValueRead{Path: path, Whole: read.Whole})
	}
	return all
}

// With returns the reads of both renders. The user's values are those of r.
func (r *Reads) With(other *Reads) *Reads {
	return &Reads{AskedAPIs: r.AskedAPIs, tree: reads.Union(r.tree, other.tree), usage: r.usage, apiUsage: r.apiUsage.Merge(other.apiUsage)}
}
