// Package instrument rewrites a template so that it calls back while Helm's engine runs it.
//
// The engine takes no functions of ours, but `lookup` can return any Go value. So each template body that
// needs it first fetches an object of hooks, and calls of some functions become calls of its methods.
// Nothing moves to another line, so errors keep their line numbers.
package instrument

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	// APIVersion marks the lookup that returns the hooks. The name looked up is the file that starts to render.
	APIVersion = "_tf"
	// Field is the key of the hooks in what lookup returns.
	Field = "h"
	// NoFile is the name for a partial, a named template or the text given to tpl.
	NoFile = "."
	// Variable holds the hooks.
	Variable = "$_tf"
)

// Template is the text of a template, with the edits that it may need.
type Template struct {
	text   string
	bodies []*body
	edits  []edit
	calls  []call
	// branches are those of the top level, in order.
	branches []branch
	// parses is set if the text is sure to.
	parses bool
}

// body is the top level of a file, which comes first, or one of its named templates.
type body struct {
	name string
	// start is past the last token of the define action, and end is where the end action starts.
	start, end int
	hooked     bool
	draws      bool
	usesTpl    bool
	callees    []callee
	// removal would turn a define into an action that prints nothing.
	removal edit
}

// callee is a template that a body calls.
type callee struct {
	// name is empty when it is computed, and isFile then says that it is made from .Template.
	name   string
	isFile bool
	at     int
}

type edit struct {
	start, end int
	text       string
}

// call is an include or a template action. It is hooked only if it can lead to a draw.
type call struct {
	site site
	// callee is empty when the name is computed.
	callee     string
	start, end int
	// action is for {{template}}, which has no result to pipe.
	action, hasArgument bool
}

// Drawing is the set of named templates that can lead to a draw.
type Drawing map[string]bool

// FindDrawing follows the calls between templates. With throughTpl, any tpl counts as a draw.
func FindDrawing(templates []*Template, throughTpl bool) Drawing {
	drawing := Drawing{}
	callsDrawing := func(c callee) bool { return drawing.has(c.name) }
	for grew := true; grew; {
		grew = false
		for _, t := range templates {
			for _, b := range t.bodies[1:] {
				if !drawing[b.name] && (b.draws || b.usesTpl && throughTpl || slices.ContainsFunc(b.callees, callsDrawing)) {
					drawing[b.name], grew = true, true
				}
			}
		}
	}
	return drawing
}

// has is also true of a computed name, and of one that may be a file's.
func (d Drawing) has(name string) bool {
	return name == "" || d[name] || strings.Contains(name, "/")
}

// Draws reports whether the top level is sure to call something that can draw.
func (t *Template) Draws(drawing Drawing) bool {
	return t.bodies[0].draws || slices.ContainsFunc(t.bodies[0].callees, func(c callee) bool { return drawing[c.name] })
}

// Rewrite returns the text with its hooks, and without the cuts. file is its path, or NoFile.
func (t *Template) Rewrite(file string, drawing Drawing, cuts Cuts) []byte {
	edits := slices.Clone(cuts)
	for i, b := range t.bodies {
		if b.hooked && i == 0 {
			edits = append(edits, edit{text: "{{" + fetchHooks(file) + "}}"})
		} else if b.hooked {
			edits = append(edits, edit{b.start, b.start, " }}{{" + fetchHooks(NoFile)})
		}
	}
	edits = append(edits, t.edits...)
	for _, c := range t.calls {
		if drawing.has(c.callee) {
			edits = append(edits, c.edits(t.text)...)
		}
	}
	return t.apply(edits)
}

// Shadowed returns the text of a partial whose named templates an identical file will define again. They
// are left out, unless the file does something else as well.
func (t *Template) Shadowed(drawing Drawing) []byte {
	if t.bodies[0].hooked {
		return t.Rewrite(NoFile, drawing, nil)
	}
	var edits []edit
	for _, b := range t.bodies[1:] {
		edits = append(edits, b.removal)
	}
	return t.apply(edits)
}

func (t *Template) apply(edits []edit) []byte {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	size, copied := len(t.text), 0
	edits = slices.DeleteFunc(edits, func(e edit) bool {
		withinCut := e.start < copied
		if !withinCut {
			size, copied = size+len(e.text)-(e.end-e.start), e.end
		}
		return withinCut
	})
	rewritten, copied := make([]byte, 0, size), 0
	for _, e := range edits {
		rewritten, copied = append(append(rewritten, t.text[copied:e.start]...), e.text...), e.end
	}
	return append(rewritten, t.text[copied:]...)
}

func fetchHooks(file string) string {
	return Variable + `:=(lookup "` + APIVersion + `" "" "" ` + strconv.Quote(file) + ")." + Field
}

func (c call) edits(text string) []edit {
	enter := Variable + ".Enter " + c.site.expression(text)
	if !c.action {
		return []edit{
			{c.start, c.start + len("include"), enter},
			{c.end, c.end, "|include " + Variable + ".Callee|" + Variable + ".Leave"},
		}
	}
	enter += " " + strconv.Quote(c.callee)
	if c.hasArgument {
		enter = "|" + enter
	} else {
		enter = " " + enter + " nil"
	}
	return []edit{{c.end, c.end, enter + "}}{{" + Variable + `.Leave ""`}}
}
