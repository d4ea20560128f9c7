package engine

import (
	"slices"
	"strings"
)

// CallStack follows a run through its files, includes and ranges.
type CallStack struct {
	frames []frame
	// visits counts the times that a file has been started.
	visits   int
	valuesID string
}

// frame is a template that is running.
type frame struct {
	// site, callee and dot are those of its call. Text given to tpl has no name.
	site   Site
	callee string
	dot    any
	// visit is set where callee is a file that runs as it would on its own.
	visit int

	// turns holds the present turn of each open range, and items their keys and elements as the latest site saw them.
	turns []Turn
	items []any
	// suspended holds the turns around each block that is running.
	suspended [][]Turn
	// held is the size of the largest text that the template has been given by a function.
	held int
}

// Call tells where a function is called.
type Call struct {
	// File is the template file, or the ID of a template of values.
	File     string
	OfValues bool
	// Visit differs each time that a file is started: a file that is included for its checksum runs twice.
	Visit int
	// Path leads from File to the function, which is its last step.
	Path []Step
}

// Step is one call on the way to a function.
type Step struct {
	// Name says what the result is used for, and ID tells apart the sites of one name in a template.
	Name, ID string
	// Turns are those of the ranges around the site, the outermost first.
	Turns []Turn
	// Callee and Dot are the name and the argument of an include.
	Callee string
	Dot    any
}

// Turn is one turn of a range.
type Turn struct {
	// Key is 0 unless the range declares a variable for it.
	Key, Element any
	// CurrentKey and Current are what the site sees under their names: the range's variables, which may have been
	// given other values since, or else the dot.
	CurrentKey, Current any
}

// Call returns the way to a site in the template that is running now.
func (s *CallStack) Call(site Site) Call {
	start := len(s.frames) - 1
	for s.frames[start].visit == 0 {
		start--
	}
	c := Call{File: s.frames[start].callee, Visit: s.frames[start].visit}
	if s.valuesID != "" {
		c.File, c.OfValues = s.valuesID, true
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
		if mark != noTurn {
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
	if isFile && s.repeatsFile() {
		s.visits++
		s.top().visit = s.visits
	}
}

func (s *CallStack) pop() (left frame) {
	left = *s.top()
	s.frames = s.frames[:len(s.frames)-1]
	return left
}

// repeatsFile reports whether the file that has just been included is to draw what it draws on its own, so
// that a checksum is that of the real object. One that is included to make further objects, with a dot of
// its own or in a range, draws further values.
func (s *CallStack) repeatsFile() bool {
	dot, _ := asMap(s.top().dot)
	if dot["Template"] == nil {
		return false
	}
	name, _, _ := s.top().site.parts()
	inRange := slices.ContainsFunc(s.frames, func(f frame) bool {
		_, _, loops := f.site.parts()
		return loops != ""
	})
	return strings.HasPrefix(name, checksumMark) || len(dot) == contextKeys && !inRange
}

func (s *CallStack) turn(depth int, key, element any) {
	f := s.top()
	f.turns = append(slices.Grow(f.turns, depth)[:depth], Turn{Key: key, Element: element})
}

func (s *CallStack) suspendTurns() {
	f := s.top()
	f.suspended, f.turns = append(f.suspended, f.turns), nil
}

func (s *CallStack) resumeTurns() {
	f := s.top()
	last := len(f.suspended) - 1
	f.turns, f.suspended = f.suspended[last], f.suspended[:last]
}
