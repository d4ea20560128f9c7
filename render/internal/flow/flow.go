// Package flow walks a parsed template, and follows what its expressions may hold through the dot, variables and
// pipelines. What there is to hold, and what comes of it, is up to an [Analysis].
package flow

import "text/template/parse"

// Set is what an expression may hold. An analysis gives each bit its meaning.
type Set uint8

// Use is what an action does with the result of its pipeline.
type Use int

// The uses.
const (
	Printed Use = iota
	// Tested is for if and with.
	Tested
	Ranged
	// Passed is for the dot of a template action.
	Passed
)

// Analysis is told of each expression after its parts. It may change the nodes that it is given.
type Analysis interface {
	// Keys is for a path of keys below a receiver, as in .a.b, $v.a or (f).a. A receiver that it returns is read in
	// place of that one.
	Keys(receiver parse.Node, from Set, keys []string) (_ Set, replacement parse.Node)
	// Call is for a function or a method. args has an entry for each word, and then one for what is piped in.
	Call(words []parse.Node, args []Set) Set
	// Use returns what the dot holds inside the action, where that is with or range.
	Use(use Use, pipe *parse.PipeNode, value Set) Set
}

// Walker remembers what variables may hold, by their names.
type Walker struct {
	analysis Analysis
	top      Set
	holds    map[string]Set
	grew     bool
}

// NewWalker takes what the dot holds at the top of a template.
func NewWalker(analysis Analysis, dot Set) *Walker {
	return &Walker{analysis: analysis, top: dot, holds: map[string]Set{"$": dot}}
}

// Walk reports whether a variable has turned out to hold more. Another walk may then find more, since a loop can use
// a variable before the line that assigns it.
func (w *Walker) Walk(trees ...*parse.Tree) (grew bool) {
	w.grew = false
	for _, tree := range trees {
		w.list(tree.Root, w.top)
	}
	return w.grew
}

func (w *Walker) list(list *parse.ListNode, dot Set) {
	if list == nil {
		return
	}
	use := func(use Use, pipe *parse.PipeNode) Set { return w.analysis.Use(use, pipe, w.pipeline(pipe, dot)) }
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) > 0 {
				w.pipeline(node.Pipe, dot)
			} else {
				use(Printed, node.Pipe)
			}
		case *parse.TemplateNode:
			if node.Pipe != nil {
				use(Passed, node.Pipe)
			}
		case *parse.IfNode:
			use(Tested, node.Pipe)
			w.list(node.List, dot)
			w.list(node.ElseList, dot)
		case *parse.WithNode:
			w.list(node.List, use(Tested, node.Pipe))
			w.list(node.ElseList, dot)
		case *parse.RangeNode:
			w.list(node.List, use(Ranged, node.Pipe))
			w.list(node.ElseList, dot)
		}
	}
}

func (w *Walker) pipeline(pipe *parse.PipeNode, dot Set) (result Set) {
	for i, command := range pipe.Cmds {
		words := command.Args
		if i == 0 && len(words) == 1 {
			result = w.operand(&words[0], dot)
			continue
		}
		args := make([]Set, len(words), len(words)+1)
		for j, word := range words {
			if j > 0 || word.Type() != parse.NodeIdentifier {
				args[j] = w.operand(&words[j], dot)
			}
		}
		if i > 0 {
			args = append(args, result)
		}
		result = w.analysis.Call(words, args)
	}
	for _, variable := range pipe.Decl {
		if name := variable.Ident[0]; w.holds[name]|result != w.holds[name] {
			w.holds[name], w.grew = w.holds[name]|result, true
		}
	}
	return result
}

func (w *Walker) operand(place *parse.Node, dot Set) Set {
	switch node := (*place).(type) {
	case *parse.IdentifierNode:
		return w.analysis.Call([]parse.Node{node}, []Set{0})
	case *parse.PipeNode:
		return w.pipeline(node, dot)
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return w.keys(place, &parse.DotNode{Pos: node.Pos}, dot, node.Ident)
	case *parse.VariableNode:
		variable := &parse.VariableNode{NodeType: parse.NodeVariable, Pos: node.Pos, Ident: node.Ident[:1]}
		return w.keys(place, variable, w.holds[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		from := w.operand(&node.Node, dot)
		return w.keys(place, node.Node, from, node.Field)
	}
	return 0
}

func (w *Walker) keys(place *parse.Node, receiver parse.Node, from Set, keys []string) Set {
	if len(keys) == 0 {
		return from
	}
	result, replacement := w.analysis.Keys(receiver, from, keys)
	if replacement != nil {
		*place = &parse.ChainNode{NodeType: parse.NodeChain, Pos: (*place).Position(), Node: replacement, Field: keys}
	}
	return result
}

// Calls reports whether words are a call of the function name.
func Calls(words []parse.Node, name string) bool {
	function, isFunction := words[0].(*parse.IdentifierNode)
	return isFunction && function.Ident == name
}
