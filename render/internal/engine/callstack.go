package engine

import (
	"slices"
	"strings"
)

// CallStack tracks which files, named templates and range iterations a run is in.
type CallStack struct {
	frames []frame
	// visits counts how many files have been started.
	visits   int
	valuesID string
}

// frame is a template that is running.
type frame struct {
	// site, callee and dot describe the call that started the template. For tpl, callee is empty.
	site   Site
	callee string
	dot    any
	// visit is nonzero if callee is a file that runs as it would on its own. A [Call] starts at the nearest such frame.
	visit int

	// turns holds the current iteration of each enclosing range.
	turns []Turn
	// items holds the key and the element of each of those ranges, as they were at the latest call site.
	items []any
	// suspended holds the outer turns while a block runs, with one entry for each nested block.
	suspended [][]Turn
	// heldBytes is the size of the largest result that a function has returned to this template.
	heldBytes int
}

// Call says where a function is called from.
type Call struct {
	// File is the path of the template file. If OfValues is set, it is the ID of a template of computed values.
	File     string
	OfValues bool
	// Visit differs each time that a file is started. A file that is included for its checksum is started twice.
	Visit int
	// Path has one step for each include between File and the function, and then one for the call of the function.
	Path []Step
}

// Step is one call on the way to a function.
type Step struct {
	// Name says what the result is used for. ID distinguishes the sites in one template that have the same name.
	Name, ID string
	// Turns holds the current iteration of each range around the site, the outermost first.
	Turns []Turn
	// Callee and Dot are the name and the argument of an include.
	Callee string
	Dot    any
}

// Turn is one iteration of a range.
type Turn struct {
	// Key is 0 unless the range declares a variable for it.
	Key, Element any
	// CurrentKey and Current are the values of the range's variables at the site. They differ from Key and Element if
	// the template has reassigned the variables. If the range declares none, Current is the dot.
	CurrentKey, Current any
}

// Call describes a call at site, in the template that is running now.
func (s *CallStack) Call(site Site) Call {
	start := len(s.frames) - 1
	for s.frames[start].visit == 0 {
		start--
	}
	c := Call{File: s.frames[start].callee, Visit: s.frames[start].visit}
	if s.valuesID != "" {
		c.File = s.valuesID
		c.OfValues = true
	}
	for i := start + 1; i < len(s.frames); i++ {
		step := s.frames[i-1].step(s.frames[i].site)
		step.Callee, step.Dot = s.frames[i].callee, s.frames[i].dot
		c.Path = append(c.Path, step)
	}
	c.Path = append(c.Path, s.top().step(site))
	return c
}

func (f *frame) step(site Site) Step {
	name, id, loops := site.parts()
	step := Step{Name: name, ID: id}
	for depth, mark := range loops {
		var turn Turn
		if mark != inRangeElse {
			turn = f.turns[depth]
		}
		turn.CurrentKey, turn.Current = f.items[2*depth], f.items[2*depth+1]
		step.Turns = append(step.Turns, turn)
	}
	return step
}

func (s *CallStack) top() *frame { return &s.frames[len(s.frames)-1] }

func (s *CallStack) startFile(path string) {
	s.visits++
	s.frames = append(s.frames[:0], frame{callee: path, visit: s.visits})
}

func (s *CallStack) push(site Site, callee string, dot any, isFile bool) {
	s.frames = append(s.frames, frame{site: site, callee: callee, dot: dot})
	if isFile && s.isRerunOfFile() {
		s.visits++
		s.top().visit = s.visits
	}
}

func (s *CallStack) pop() (left frame) {
	left = *s.top()
	s.frames = s.frames[:len(s.frames)-1]
	return left
}

// isRerunOfFile reports whether the file that has just been included should get the same generated values as when it
// runs on its own. That is the case for {{ include "secret.yaml" . | sha256sum }}, whose checksum must match the real
// Secret. A file that is included in a range, or with a modified context, makes further objects and gets new values.
func (s *CallStack) isRerunOfFile() bool {
	dot, _ := asMap(s.top().dot)
	if dot["Template"] == nil {
		return false
	}
	name, _, _ := s.top().site.parts()
	inRange := slices.ContainsFunc(s.frames, func(f frame) bool {
		_, _, loops := f.site.parts()
		return loops != ""
	})
	hasRootContext := len(dot) == rootContextKeys
	return strings.HasPrefix(name, checksumMark) || hasRootContext && !inRange
}

func (s *CallStack) startTurn(depth int, key, element any) {
	f := s.top()
	f.turns = append(slices.Grow(f.turns, depth)[:depth], Turn{Key: key, Element: element})
}

func (s *CallStack) suspendTurns() {
	f := s.top()
	f.suspended = append(f.suspended, f.turns)
	f.turns = nil
}

func (s *CallStack) resumeTurns() {
	f := s.top()
	last := len(f.suspended) - 1
	f.turns = f.suspended[last]
	f.suspended = f.suspended[:last]
}
