package instrument

import (
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// Parsing is the largest part of the engine's work, and most of what it parses never runs: helpers that
// nothing includes, and the branches of features that are off. A Pruner guesses which parts those are. If
// a render gets to one of them after all, it fails, and is to be repeated with the whole text.

// trap stands in for what is cut. A named template keeps its name, or another of that name could take its place.
const trap = `{{fail ""}}`

// Pruner finds the parts of a chart's templates that a render is likely to need.
type Pruner struct {
	needed map[string]bool
	// needsAll is set by an include whose name is computed.
	needsAll bool
	bodies   map[string][]*body
}

// NewPruner starts with no named template needed.
func NewPruner(templates []*Template) *Pruner {
	p := &Pruner{needed: map[string]bool{}, bodies: map[string][]*body{}}
	for _, t := range templates {
		for _, b := range t.bodies[1:] {
			p.bodies[b.name] = append(p.bodies[b.name], b)
		}
	}
	return p
}

// Cuts are the parts that are left out of one template.
type Cuts []edit

// Run notes that a template will run with these values, and returns the branches that they rule out.
func (p *Pruner) Run(t *Template, values map[string]any) Cuts {
	var cuts Cuts
	for _, b := range t.branches {
		if t.parses && !cuts.cover(b.start) && b.isRuledOut(t.text, values) {
			cuts = append(cuts, edit{b.start, b.end, trap})
		}
	}
	for _, c := range t.bodies[0].callees {
		if !cuts.cover(c.at) {
			p.need(c)
		}
	}
	return cuts
}

// cover takes the cuts to be in order, as those of branches are.
func (cuts Cuts) cover(at int) bool {
	next, _ := slices.BinarySearchFunc(cuts, at+1, func(cut edit, end int) int { return cut.end - end })
	return next < len(cuts) && cuts[next].start <= at
}

func (p *Pruner) need(c callee) {
	p.needsAll = p.needsAll || c.name == "" && !c.isFile
	if !p.needed[c.name] {
		p.needed[c.name] = true
		for _, b := range p.bodies[c.name] {
			for _, next := range b.callees {
				p.need(next)
			}
		}
	}
}

// Unneeded returns the named templates of t that nothing calls. It comes after every Run.
func (p *Pruner) Unneeded(t *Template) Cuts {
	var cuts Cuts
	for _, b := range t.bodies[1:] {
		if t.parses && !p.needsAll && !p.needed[b.name] {
			// From within the name, so that the body's hooks go too.
			cuts = append(cuts, edit{b.start - 1, b.end, t.text[b.start-1:b.start] + "}}" + trap})
		}
	}
	return cuts
}

// branch is what an if, a with or a range runs when its condition holds.
type branch struct {
	// action is where the action that opens it starts, and skip counts that one's keywords.
	action, skip int
	start, end   int
}

func (b branch) isRuledOut(text string, values map[string]any) bool {
	a, _ := (&scanner{text: text, at: b.action}).next()
	if a.word(b.skip+1) == "," {
		b.skip += 2
	}
	return guess(a, b.skip+a.assigns(b.skip), values).is(false)
}

// guessed is the value of an expression, if it is known.
type guessed struct {
	value any
	known bool
}

func (g guessed) is(truth bool) bool {
	actual, _ := template.IsTrue(g.value)
	return g.known && actual == truth
}

// guess evaluates the pipeline that starts at i, as far as it is made of values, text and logic.
func guess(a action, i int, values map[string]any) guessed {
	function := a.word(i)
	if isFunction(function) {
		i++
	}
	var operands []guessed
	for _, operand := range a.operands(i) {
		last := a.operandEnd(operand)
		switch {
		case a.word(last+1) == "|":
			return guessed{}
		case a.word(last) == ")":
			operands = append(operands, guess(a, operand+1, values))
		default:
			operands = append(operands, guessWord(a.word(operand), values))
		}
	}
	isTrue, isFalse := func(g guessed) bool { return g.is(true) }, func(g guessed) bool { return g.is(false) }
	switch {
	case function == "and" && slices.ContainsFunc(operands, isFalse):
		return guessed{false, true}
	case function == "or" && slices.ContainsFunc(operands, isTrue):
		return guessed{true, true}
	case len(operands) == 0 || slices.ContainsFunc(operands, func(g guessed) bool { return !g.known }):
	case function == "and" || function == "or" || !isFunction(function):
		return operands[len(operands)-1]
	case function == "not" || function == "empty":
		return guessed{isFalse(operands[0]), true}
	case (function == "eq" || function == "ne") && len(operands) == 2:
		first, isText := operands[0].value.(string)
		return guessed{(first == operands[1].value) == (function == "eq"), isText}
	}
	return guessed{}
}

func guessWord(word string, values map[string]any) guessed {
	if text, err := strconv.Unquote(word); err == nil {
		return guessed{text, true}
	}
	path, isValue := strings.CutPrefix(strings.TrimPrefix(word, "$"), ".Values.")
	var value any = values
	for key := range strings.SplitSeq(path, ".") {
		within, isMap := value.(map[string]any)
		value, isValue = within[key], isValue && isMap
	}
	return guessed{value, isValue}
}
