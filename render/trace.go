package render

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/render/internal/generated"
	"github.com/topoform/topoform/render/internal/reads"
	"github.com/topoform/topoform/render/internal/values"
)

// Reads is what a chart's templates did with its values in a render.
type Reads struct {
	// AskedAPIs are those that the templates asked .Capabilities for.
	AskedAPIs []string

	tree     *reads.Tree
	usage    *values.Usage
	apiUsage APIUsage
}

// APIUsage returns what the traced render has learned about the served APIs.
func (r *Reads) APIUsage() APIUsage { return r.apiUsage }

// Trace runs a chart's templates once, with generated values pinned, and watches what they read. Beside the error of
// a template it returns what was read until then.
func Trace(ctx context.Context, in Input) (*Reads, error) {
	traced := &Reads{}
	err := onePass(ctx, in, func(ctx context.Context, p *pass) error {
		defer func() { traced.apiUsage = p.apiUsage() }()
		globals, err := p.globals(ctx)
		if err != nil {
			return err
		}
		if traced.usage, err = p.coalesced.Usage(p.Values.user, p.userValues, p.computer(ctx)); err != nil {
			return err
		}
		options := p.engineOptions()
		options.Tracker = p.coalesced.Track()
		result, err := p.Chart.templates.RenderChart(ctx, p.coalesced.Chart, globals, options)
		p.noteUses(result)
		traced.tree, traced.AskedAPIs = options.Tracker.Tree(), result.AskedAPIs
		return err
	})
	return traced, err
}

// onePass gives run a pass that remembers nothing and draws fixed values.
func onePass(ctx context.Context, in Input, run func(context.Context, *pass) error) error {
	in.Repeatable, in.PostRenderer = true, PostRenderer{}
	in.Generated, in.LiveValues, in.Regenerate = Generated{}, IgnoreLive, nil
	r, err := newRenderer(in)
	if err != nil {
		return err
	}
	generation := r.generation()
	generation.Render = func(ctx context.Context, scenario generated.Scenario) (generated.Rendering, error) {
		p := &pass{renderer: r, scenario: scenario}
		if err := run(ctx, p); err != nil {
			return nil, p.masked(err)
		}
		return p, nil
	}
	_, err = generated.Resolve(ctx, generation)
	return err
}

// ValueRead is a value that templates have asked for. It need not exist.
type ValueRead struct {
	// Path has the keys from the top of the values, and for the item of a list its index.
	Path []string
	// Whole is set if all that is below it may have been read too, as by toYaml.
	Whole bool
}

// Values lists what was asked for, sorted, each map before its keys.
func (r *Reads) Values() []ValueRead {
	var all []ValueRead
	for path, read := range r.tree.All() {
		all = append(all, ValueRead{Path: path, Whole: read.Whole})
	}
	return all
}

// With returns r as if it had also read what other has.
func (r *Reads) With(other *Reads) *Reads {
	return &Reads{AskedAPIs: r.AskedAPIs, tree: reads.Union(r.tree, other.tree), usage: r.usage, apiUsage: r.apiUsage.Merge(other.apiUsage)}
}

// hiddenPath stands for a key that may be a part of a credential, as b is in the argument password=a,b=c.
const hiddenPath = "***"

// UnusedValue is a value that the user gave and that nothing reads. It says nothing of what the value is.
type UnusedValue struct {
	// Path is written as for --set.
	Path string
	// Source is a file, a flag, or a Secret or ConfigMap with its key. Line is 0 where there is none.
	Source string
	Line   int
	// Nearest is the chart's key that Path most resembles, if it is none itself.
	Nearest string
	// Known is set if the chart has the key, but does not get to it with these values.
	Known bool
	// Subchart is the one that the value is for, if that is off.
	Subchart string
}

// ValuePlace is where the user has written a value. Its fields are as in [UnusedValue].
type ValuePlace struct {
	Path, Source string
	Line         int
}

// Place returns where the value is written.
func (u UnusedValue) Place() ValuePlace {
	return ValuePlace{Path: u.Path, Source: u.Source, Line: u.Line}
}

// Used lists the places of all the user's values that the render has read. When several renders share a file or a
// flag, a value from there is unused only if none of them lists its place.
func (r *Reads) Used() []ValuePlace {
	var places []ValuePlace
	for path, origin := range r.usage.Used(r.tree) {
		places = append(places, ValuePlace{Path: r.usage.FormatPath(path), Source: origin.Source, Line: origin.Line})
	}
	return places
}

// Message says what is wrong, and where.
func (u UnusedValue) Message() string {
	where := u.Source
	if u.Line > 0 {
		where = fmt.Sprintf("%s:%d", u.Source, u.Line)
	}
	switch {
	case u.Subchart != "":
		return fmt.Sprintf("%s: nothing reads %s, since subchart %s is off", where, u.Path, u.Subchart)
	case u.Known:
		return fmt.Sprintf("%s: nothing reads %s while the other values are as they are", where, u.Path)
	}
	return fmt.Sprintf("%s: nothing reads %s", where, u.Path)
}

// Fix says what to do about it.
func (u UnusedValue) Fix() string {
	switch {
	case u.Path == hiddenPath:
		return `the key follows a comma after a credential; if that comma is part of the credential, write it as \,`
	case u.Nearest != "":
		return fmt.Sprintf("did you mean %s?", u.Nearest)
	case u.Known || u.Subchart != "":
		return "switch on what it belongs to, or remove it"
	}
	return "remove it, or look for the right key in the chart's values.yaml"
}

// Unused lists the user's values that could be left out of a successful render with no change. Other renders may
// share a file or a flag with it: a value from there is left off the list if one of them reads it.
func (r *Reads) Unused(others ...*Reads) []UnusedValue {
	var all []UnusedValue
	for _, found := range r.usage.Unused(r.tree) {
		switch {
		case slices.ContainsFunc(others, func(other *Reads) bool { return other.usage.Uses(found, other.tree) }):
		case found.MayBeSecret:
			all = append(all, UnusedValue{Path: hiddenPath, Source: found.Source})
		default:
			all = append(all, UnusedValue{
				Path: r.usage.FormatPath(found.Path), Source: found.Source, Line: found.Line,
				Nearest: r.usage.FormatPath(found.Nearest), Known: found.Known, Subchart: found.Subchart,
			})
		}
	}
	return all
}
