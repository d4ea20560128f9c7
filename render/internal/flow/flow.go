// Package flow is a small data-flow analysis for parsed templates. A [Walker] follows marks, such as "this may be
// .Topology", through the dot, variables and pipelines. An [Analysis] decides what the marks mean, and may rewrite the
// nodes that it is shown.
package flow

import "text/template/parse"

// Set holds the marks of an expression, one in each bit. Each analysis defines its own.
type Set uint8

// Use is what an action does with the result of its pipeline.
type Use int

// These are the ways in which an action can use a value.
const (
	Printed Use = iota
	// Tested is for if and with.
	Tested
	Ranged
	// Passed is for the dot of a template action.
	Passed
)

// Analysis is called for each expression, after its operands. It returns the marks of the result, and may change the
// nodes that it is given.
type Analysis interface {
	// Keys is called for a path of keys on a receiver, as in .a.b, $v.a or (f).a. If replacement is not nil, it takes
	// the place of the receiver in the tree.
	Keys(receiver parse.Node, from Set, keys []string) (_ Set, replacement parse.Node)
	// Call is called for a function or a method. args has the marks of each word, and then those of the piped value, if
	// there is one.
	Call(words []parse.Node, args []Set) Set
	// Use is called for the whole pipeline of an action. For with and range, it returns the marks of the dot inside.
	Use(use Use, pipe *parse.PipeNode, value Set) Set
}

// Walker walks trees for one analysis. It tracks variables by name and ignores their scopes, so it may overestimate
// their marks.
type Walker struct {
	analysis    Analysis
	topLevelDot Set
	variables   map[string]Set
	grew        bool
}

// NewWalker takes the marks of the dot at the top of a template.
func NewWalker(analysis Analysis, dot Set) *Walker {
	return &Walker{analysis: analysis, topLevelDot: dot, variables: map[string]Set{"$": dot}}
}

// Walk walks the trees once, and reports whether a variable has gained a mark. Another walk may then find more, since a
// loop can read a variable above the line that assigns it.
func (w *Walker) Walk(trees ...*parse.Tree) (grew bool) {
	w.grew = false
	for _, tree := range trees {
		w.walkList(tree.Root, w.topLevelDot)
	}
	return w.grew
}

func (w *Walker) walkList(list *parse.ListNode, dot Set) {
	if list == nil {
		return
	}
	use := func(use Use, pipe *parse.PipeNode) Set { return w.analysis.Use(use, pipe, w.walkPipeline(pipe, dot)) }
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) > 0 {
				w.walkPipeline(node.Pipe, dot)
			} else {
				use(Printed, node.Pipe)
			}
		case *parse.TemplateNode:
			if node.Pipe != nil {
				use(Passed, node.Pipe)
			}
		case *parse.IfNode:
			use(Tested, node.Pipe)
			w.walkList(node.List, dot)
			w.walkList(node.ElseList, dot)
		case *parse.WithNode:
			w.walkList(node.List, use(Tested, node.Pipe))
			w.walkList(node.ElseList, dot)
		case *parse.RangeNode:
			w.walkList(node.List, use(Ranged, node.Pipe))
			w.walkList(node.ElseList, dot)
		}
	}
}

func (w *Walker) walkPipeline(pipe *parse.PipeNode, dot Set) (result Set) {
	for i, command := range pipe.Cmds {
		words := command.Args
		if i == 0 && len(words) == 1 {
			result = w.walkOperand(&words[0], dot)
			continue
		}
		args := make([]Set, len(words), len(words)+1)
		for j, word := range words {
			if j > 0 || word.Type() != parse.NodeIdentifier {
				args[j] = w.walkOperand(&words[j], dot)
			}
		}
		if i > 0 {
			args = append(args, result)
		}
		result = w.analysis.Call(words, args)
	}
	for _, variable := range pipe.Decl {
		name := variable.Ident[0]
		if marks := w.variables[name] | result; marks != w.variables[name] {
			w.variables[name] = marks
			w.grew = true
		}
	}
	return result
}

// walkOperand takes a pointer to the node, so that the analysis can replace it.
func (w *Walker) walkOperand(slot *parse.Node, dot Set) Set {
	switch node := (*slot).(type) {
	case *parse.IdentifierNode:
		return w.analysis.Call([]parse.Node{node}, []Set{0})
	case *parse.PipeNode:
		return w.walkPipeline(node, dot)
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return w.walkKeys(slot, &parse.DotNode{Pos: node.Pos}, dot, node.Ident)
	case *parse.VariableNode:
		variable := &parse.VariableNode{NodeType: parse.NodeVariable, Pos: node.Pos, Ident: node.Ident[:1]}
		return w.walkKeys(slot, variable, w.variables[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		from := w.walkOperand(&node.Node, dot)
		return w.walkKeys(slot, node.Node, from, node.Field)
	}
	return 0
}

func (w *Walker) walkKeys(slot *parse.Node, receiver parse.Node, from Set, keys []string) Set {
	if len(keys) == 0 {
		return from
	}
	result, replacement := w.analysis.Keys(receiver, from, keys)
	if replacement != nil {
		*slot = &parse.ChainNode{NodeType: parse.NodeChain, Pos: (*slot).Position(), Node: replacement, Field: keys}
	}
	return result
}

// Calls reports whether words are a call of the function name.
func Calls(words []parse.Node, name string) bool {
	function, isFunction := words[0].(*parse.IdentifierNode)
	return isFunction && function.Ident == name
}
