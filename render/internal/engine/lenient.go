package engine

import "text/template/parse"

// A template of values fails on a missing key, to catch a misspelt fact. What lookup gives is exempt, since
// that is an empty map wherever there is no such object, or no cluster.

// leniency walks one tree, and passes whatever comes from lookup through a hook before its keys are read.
type leniency struct {
	// lookedUp holds the variables that may have come from lookup.
	lookedUp map[string]bool
}

func exemptLookups(tree *parse.Tree) { leniency{map[string]bool{}}.list(tree.Root, false) }

// list is told whether the dot may have come from lookup.
func (l leniency) list(list *parse.ListNode, dot bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			l.pipeline(node.Pipe, dot)
		case *parse.TemplateNode:
			l.pipeline(node.Pipe, dot)
		case *parse.IfNode:
			l.pipeline(node.Pipe, dot)
			l.list(node.List, dot)
			l.list(node.ElseList, dot)
		case *parse.WithNode:
			l.list(node.List, l.pipeline(node.Pipe, dot))
			l.list(node.ElseList, dot)
		case *parse.RangeNode:
			l.list(node.List, l.pipeline(node.Pipe, dot))
			l.list(node.ElseList, dot)
		}
	}
}

// pipeline reports whether its result may have come from lookup.
func (l leniency) pipeline(pipe *parse.PipeNode, dot bool) (lookedUp bool) {
	if pipe == nil {
		return false
	}
	for _, cmd := range pipe.Cmds {
		for i, arg := range cmd.Args {
			exempted, isLookedUp := l.operand(arg, dot)
			cmd.Args[i], lookedUp = exempted, lookedUp || isLookedUp
		}
	}
	for _, variable := range pipe.Decl {
		name := variable.Ident[0]
		l.lookedUp[name] = l.lookedUp[name] || lookedUp
	}
	return lookedUp
}

func (l leniency) operand(node parse.Node, dot bool) (_ parse.Node, lookedUp bool) {
	var (
		receiver parse.Node
		keys     []string
	)
	switch node := node.(type) {
	case *parse.IdentifierNode:
		lookedUp = node.Ident == "lookup"
	case *parse.PipeNode:
		lookedUp = l.pipeline(node, dot)
	case *parse.DotNode:
		lookedUp = dot
	case *parse.FieldNode:
		receiver, keys, lookedUp = &parse.DotNode{Pos: node.Pos}, node.Ident, dot
	case *parse.VariableNode:
		receiver = &parse.VariableNode{NodeType: parse.NodeVariable, Pos: node.Pos, Ident: node.Ident[:1]}
		keys, lookedUp = node.Ident[1:], l.lookedUp[node.Ident[0]]
	case *parse.ChainNode:
		receiver, lookedUp = l.operand(node.Node, dot)
		keys = node.Field
	}
	if !lookedUp || len(keys) == 0 {
		return node, lookedUp
	}
	args := []parse.Node{receiver}
	for _, key := range keys {
		args = append(args, text(node.Position(), key))
	}
	return &parse.ChainNode{NodeType: parse.NodeChain, Pos: node.Position(), Node: call(node.Position(), keysHook, args...), Field: keys}, true
}

// withKeys returns a value in which a path of keys leads where it does in value, but to nil for a missing one.
func withKeys(value any, keys ...string) any {
	entries, isMap := value.(map[string]any)
	if !isMap || len(keys) == 0 {
		return value
	}
	return map[string]any{keys[0]: withKeys(entries[keys[0]], keys[1:]...)}
}
