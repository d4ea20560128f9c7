package engine

import (
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// annotator adds the calls of hooks to one tree, in place.
type annotator struct {
	tree *parse.Tree
	text string
	// result is told of the functions and templates that the tree calls.
	result *parsed
	// sitesAlike counts the sites so far that have the same name and conditions.
	sitesAlike map[siteGroup]int
	// declarations are the pipelines that declare a variable, and recurses says that the tree may call itself.
	declarations []*parse.PipeNode
	recurses     bool
}

type siteGroup struct {
	name       string
	conditions uint32
}

// scope is what encloses a node.
type scope struct {
	// conditions is a checksum of the if, with and range actions around it.
	conditions uint32
	// loops has a mark for each range around it, the outermost first.
	loops string
	// items has two operands for each of those ranges, which stand for its key and its element.
	items []parse.Node
}

// action is what is known of the action that a pipeline stands in.
type action struct {
	scope
	pipe *parse.PipeNode
	pos  parse.Pos
	// variable is the one that the action assigns, if any.
	variable string
	// readsRelease and readsAPIList are set by the walk.
	readsRelease, readsAPIList bool
}

func annotate(tree *parse.Tree, text string, result *parsed) {
	a := annotator{tree: tree, text: text, result: result, sitesAlike: map[siteGroup]int{}}
	a.list(tree.Root, scope{})
	// Each level of a recursion has variables of its own. Other templates need not pay for counting them.
	for i := 0; a.recurses && i < len(a.declarations); i++ {
		pipe := a.declarations[i]
		pipe.Cmds = append(pipe.Cmds, command(pipe.Pos, declareHook))
	}
}

func (a *annotator) list(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for i := 0; i < len(list.Nodes); i++ {
		node := list.Nodes[i]
		in := action{scope: s, pos: node.Position()}
		switch node := node.(type) {
		case *parse.ActionNode:
			a.action(node, &in)
		case *parse.IfNode:
			a.branch(&node.BranchNode, &in, s, s)
		case *parse.WithNode:
			a.branch(&node.BranchNode, &in, s, s)
		case *parse.RangeNode:
			a.loop(node, &in)
		case *parse.TemplateNode:
			if a.template(node, &in) {
				list.Nodes = slices.Insert(list.Nodes, i+1, silently(in.pos, leaveHook))
			} else if s.loops != "" {
				// A block's own ranges count from the outermost again, and must not end those around it.
				list.Nodes = slices.Replace(list.Nodes, i, i+1, silently(in.pos, suspendHook), parse.Node(node), silently(in.pos, resumeHook))
				i++
			}
		}
		if in.readsRelease {
			list.Nodes = slices.Insert(list.Nodes, i, silently(in.pos, releaseHook))
			i++
		}
		if in.readsAPIList {
			list.Nodes = slices.Insert(list.Nodes, i, silently(in.pos, apiListHook))
			i++
		}
	}
}

func (a *annotator) action(node *parse.ActionNode, in *action) {
	pipe := node.Pipe
	if len(pipe.Decl) > 0 {
		in.variable = pipe.Decl[0].Ident[0]
	}
	a.start(pipe, in)
	switch {
	case pipe.IsAssign:
		// Only an assignment carries a value from one turn of a range to the next.
		pipe.Cmds = append(pipe.Cmds, command(in.pos, holdHook))
	case len(pipe.Decl) > 0:
		a.declarations = append(a.declarations, pipe)
	case mayBeCollection(pipe.Cmds[len(pipe.Cmds)-1].Args[0]):
		pipe.Cmds = append(pipe.Cmds, command(in.pos, finiteHook))
	}
}

func (a *annotator) branch(node *parse.BranchNode, in *action, body, otherwise scope) {
	a.start(node.Pipe, in)
	condition, _, _ := strings.Cut(a.text[node.Pipe.Pos:], "}}")
	conditions := crc32.Update(in.conditions, crc32.IEEETable, []byte(strings.TrimRight(condition, "- ")))
	body.conditions, otherwise.conditions = conditions, ^conditions
	a.list(node.List, body)
	a.list(node.ElseList, otherwise)
}

func (a *annotator) loop(node *parse.RangeNode, in *action) {
	var key, element parse.Node = number(in.pos, 0), &parse.DotNode{Pos: in.pos}
	switch variables := node.Pipe.Decl; len(variables) {
	case 1:
		element = variables[0]
	case 2:
		key, element = variables[0], variables[1]
	}
	items := append(slices.Clip(in.items), key, element)
	a.branch(&node.BranchNode, in, scope{loops: in.loops + string(inTurn), items: items}, scope{loops: in.loops + string(noTurn), items: items})

	turn := silently(in.pos, turnHook, number(in.pos, len(in.loops)), key, &parse.DotNode{Pos: in.pos})
	node.List.Nodes = slices.Insert(node.List.Nodes, 0, turn)
}

// template reports whether the action now enters a frame, which has to be left. A block enters none.
func (a *annotator) template(node *parse.TemplateNode, in *action) bool {
	a.start(node.Pipe, in)
	a.result.callees = append(a.result.callees, node.Name)
	if strings.HasSuffix(strings.TrimSpace(a.text[:node.Pos]), "block") {
		return false
	}
	a.recurses = a.recurses || node.Name == a.tree.Name
	enter := command(in.pos, enterHook, a.site(in, ""), text(in.pos, node.Name))
	if node.Pipe == nil {
		node.Pipe = &parse.PipeNode{NodeType: parse.NodePipe, Pos: in.pos}
		enter.Args = append(enter.Args, &parse.NilNode{Pos: in.pos})
	}
	node.Pipe.Cmds = append(node.Pipe.Cmds, enter)
	return true
}

// start walks the outermost pipeline of an action.
func (a *annotator) start(pipe *parse.PipeNode, in *action) {
	if pipe != nil {
		in.pipe = pipe
		a.pipeline(pipe, in)
	}
}

func (a *annotator) pipeline(pipe *parse.PipeNode, in *action) {
	for _, cmd := range pipe.Cmds {
		function, isCall := cmd.Args[0].(*parse.IdentifierNode)
		if isCall {
			a.result.functions = appendNew(a.result.functions, function.Ident)
		}
		for i, arg := range cmd.Args {
			if i > 0 || !isCall {
				cmd.Args[i] = a.operand(arg, in)
			}
		}
		switch {
		case !isCall:
		case takesSite[function.Ident]:
			cmd.Args = slices.Insert(cmd.Args, 1, a.site(in, keyBefore(a.text[:function.Pos])))
		case (function.Ident == "eq" || function.Ident == "ne") && !slices.ContainsFunc(cmd.Args[1:], isLiteral):
			// These cannot be wrapped, and their error prints two maps that they were given.
			for i, arg := range cmd.Args[1:] {
				cmd.Args[i+1] = call(arg.Position(), finiteHook, arg)
			}
		}
	}
	recordHasArguments(pipe)
}

func (a *annotator) operand(node parse.Node, in *action) parse.Node {
	keys := keysOf(node)
	in.readsRelease = in.readsRelease || mentionsRelease(keys)
	in.readsAPIList = in.readsAPIList || exposesAPIList(keys)
	switch node := node.(type) {
	case *parse.PipeNode:
		a.pipeline(node, in)
	case *parse.ChainNode:
		node.Node = a.operand(node.Node, in)
	case *parse.StringNode:
		a.recurses = a.recurses || node.Text == a.tree.Name
		in.readsRelease = in.readsRelease || node.Text == "Release"
	case *parse.IdentifierNode:
		// A function with no arguments, as in: quote uuidv4.
		a.result.functions = appendNew(a.result.functions, node.Ident)
		if takesSite[node.Ident] {
			return call(node.Pos, node.Ident, a.site(in, keyBefore(a.text[:node.Pos])))
		}
	}
	return node
}

// site returns the argument that tells a function where it is called.
func (a *annotator) site(in *action, key string) parse.Node {
	name := a.siteName(in) + key
	group := siteGroup{name, in.conditions}
	a.sitesAlike[group]++
	id := strconv.FormatUint(uint64(in.conditions), 36) + "." + strconv.Itoa(a.sitesAlike[group])
	site := text(in.pos, string(newSite(name, id, in.loops)))
	if len(in.items) > 0 {
		return call(in.pos, itemsHook, append([]parse.Node{site}, in.items...)...)
	}
	return site
}

// mentionsRelease errs on the side of yes, as for a .Release that is passed on whole.
func mentionsRelease(keys []string) bool {
	i := slices.Index(keys, "Release")
	return i >= 0 && (i == len(keys)-1 || !slices.Contains([]string{"Name", "Namespace", "Service"}, keys[i+1]))
}

// mayBeCollection reports whether the command that starts with node may give a map or a list.
func mayBeCollection(node parse.Node) bool {
	if function, isCall := node.(*parse.IdentifierNode); isCall {
		return !returnsScalar()[function.Ident]
	}
	return !isLiteral(node)
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

func isLiteral(node parse.Node) bool {
	switch node.(type) {
	case *parse.StringNode, *parse.NumberNode, *parse.BoolNode, *parse.NilNode:
		return true
	}
	return false
}
