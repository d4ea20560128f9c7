package engine

import (
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// text/template has no callbacks, so the engine rewrites each parsed template to call functions of its own. These are
// the hooks in hooks.go, which have nothing to do with Helm's hooks. They print nothing, and return unchanged any value
// that they are given. For example,
//
//	{{ range .Values.users }}{{ $last = .name }}{{ end }}
//
// runs as if it were
//
//	{{ range .Values.users }}{{ if _iteration 0 0 . }}{{ end }}{{ $last = .name | _store }}{{ end }}
//
// so that the iterations and the size of $last count towards the limits.
//
// A call of include, tpl or a function such as randAlphaNum also gets a hidden first argument, its [Site]. That is how
// a later render recognizes the same call, and gives it the same password.

// annotator inserts the calls of hooks into one tree.
type annotator struct {
	tree *parse.Tree
	text string
	// result collects the names of the functions and templates that the tree calls.
	result *parsedText
	// siteCounts numbers the call sites that would otherwise look alike, because they have the same name (see siteName)
	// and are inside the same conditions.
	siteCounts map[siteGroup]int
	// declarations are the pipelines that declare a variable. recurses is set if the template may call itself.
	declarations []*parse.PipeNode
	recurses     bool
}

type siteGroup struct {
	name       string
	conditions uint32
}

// scope describes the actions that enclose a node.
type scope struct {
	// conditions is a checksum of the text of the enclosing if, with and range actions. It is part of a site's ID, so
	// that adding a call in one branch does not renumber the calls in another.
	conditions uint32
	// loops has one character for each enclosing range, the outermost first: inRangeBody or inRangeElse.
	loops string
	// items has two nodes for each enclosing range, which evaluate to its key and its element.
	items []parse.Node
}

// action describes the {{ … }} that is being walked.
type action struct {
	scope
	pipe *parse.PipeNode
	pos  parse.Pos
	// variable is the name of the variable that the action declares or assigns, if any.
	variable string
	// readsRelease is set if an operand may read a part of .Release that changes between revisions, and readsAPIList if
	// one may read the whole list of served APIs. A render that reads neither can be reused more often.
	readsRelease, readsAPIList bool
}

// annotate changes tree in place. text is the source that the tree was parsed from.
func annotate(tree *parse.Tree, text string, result *parsedText) {
	a := annotator{tree: tree, text: text, result: result, siteCounts: map[siteGroup]int{}}
	a.walkList(tree.Root, scope{})
	// Each level of a recursion has its own variables, so their memory adds up. Other templates skip this count.
	if a.recurses {
		for _, pipe := range a.declarations {
			pipe.Cmds = append(pipe.Cmds, newCommand(pipe.Pos, declareHook))
		}
	}
}

func (a *annotator) walkList(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for i := 0; i < len(list.Nodes); i++ {
		node := list.Nodes[i]
		before, after := a.walkNode(node, s)
		list.Nodes = slices.Insert(list.Nodes, i+1, after...)
		list.Nodes = slices.Insert(list.Nodes, i, before...)
		i += len(before) + len(after)
	}
}

// walkNode annotates a node, and returns the calls of hooks to insert around it.
func (a *annotator) walkNode(node parse.Node, s scope) (before, after []parse.Node) {
	current := action{scope: s, pos: node.Position()}
	switch node := node.(type) {
	case *parse.ActionNode:
		a.walkAction(node, &current)
	case *parse.IfNode:
		a.walkBranch(&node.BranchNode, &current, s, s)
	case *parse.WithNode:
		a.walkBranch(&node.BranchNode, &current, s, s)
	case *parse.RangeNode:
		a.walkRange(node, &current)
	case *parse.TemplateNode:
		before, after = a.walkTemplate(node, &current)
	}
	if current.readsRelease {
		before = append(before, silentCall(current.pos, releaseHook))
	}
	if current.readsAPIList {
		before = append(before, silentCall(current.pos, apiListHook))
	}
	return before, after
}

func (a *annotator) walkAction(node *parse.ActionNode, current *action) {
	pipe := node.Pipe
	if len(pipe.Decl) > 0 {
		current.variable = pipe.Decl[0].Ident[0]
	}
	a.walkTopPipeline(pipe, current)
	switch {
	case pipe.IsAssign:
		// Only an assignment can carry a growing value from one iteration of a range to the next.
		pipe.Cmds = append(pipe.Cmds, newCommand(current.pos, storeHook))
	case len(pipe.Decl) > 0:
		a.declarations = append(a.declarations, pipe)
	case mayBeCollection(pipe.Cmds[len(pipe.Cmds)-1].Args[0]):
		// The action prints its result, which would never end for a map that contains itself.
		pipe.Cmds = append(pipe.Cmds, newCommand(current.pos, inspectHook))
	}
}

func (a *annotator) walkBranch(node *parse.BranchNode, current *action, body, otherwise scope) {
	a.walkTopPipeline(node.Pipe, current)
	condition, _, _ := strings.Cut(a.text[node.Pipe.Pos:], "}}")
	conditions := crc32.Update(current.conditions, crc32.IEEETable, []byte(strings.TrimRight(condition, "- ")))
	body.conditions = conditions
	otherwise.conditions = ^conditions
	a.walkList(node.List, body)
	a.walkList(node.ElseList, otherwise)
}

func (a *annotator) walkRange(node *parse.RangeNode, current *action) {
	var key, element parse.Node = newNumber(current.pos, 0), &parse.DotNode{Pos: current.pos}
	switch variables := node.Pipe.Decl; len(variables) {
	case 1:
		element = variables[0]
	case 2:
		key, element = variables[0], variables[1]
	}
	items := append(slices.Clip(current.items), key, element)
	body := scope{loops: current.loops + string(inRangeBody), items: items}
	otherwise := scope{loops: current.loops + string(inRangeElse), items: items}
	a.walkBranch(&node.BranchNode, current, body, otherwise)

	iteration := silentCall(current.pos, iterationHook, newNumber(current.pos, len(current.loops)), key, &parse.DotNode{Pos: current.pos})
	node.List.Nodes = slices.Insert(node.List.Nodes, 0, iteration)
}

// walkTemplate handles a template or block action, and returns the calls of hooks to insert around it.
func (a *annotator) walkTemplate(node *parse.TemplateNode, current *action) (before, after []parse.Node) {
	a.walkTopPipeline(node.Pipe, current)
	a.result.callees = append(a.result.callees, node.Name)

	// A block gets no frame of its own on the [CallStack], so its calls count as those of the template around it.
	if isBlock := strings.HasSuffix(strings.TrimSpace(a.text[:node.Pos]), "block"); isBlock {
		if current.loops == "" {
			return nil, nil
		}
		// The ranges inside the block are numbered from zero again, and would overwrite those around it.
		return []parse.Node{silentCall(current.pos, suspendHook)}, []parse.Node{silentCall(current.pos, resumeHook)}
	}

	a.recurses = a.recurses || node.Name == a.tree.Name
	enter := newCommand(current.pos, enterHook, a.siteArgument(current, ""), newString(current.pos, node.Name))
	if node.Pipe == nil {
		node.Pipe = &parse.PipeNode{NodeType: parse.NodePipe, Pos: current.pos}
		enter.Args = append(enter.Args, &parse.NilNode{Pos: current.pos})
	}
	node.Pipe.Cmds = append(node.Pipe.Cmds, enter)
	return nil, []parse.Node{silentCall(current.pos, leaveHook)}
}

// walkTopPipeline walks the outermost pipeline of an action.
func (a *annotator) walkTopPipeline(pipe *parse.PipeNode, current *action) {
	if pipe != nil {
		current.pipe = pipe
		a.walkPipeline(pipe, current)
	}
}

func (a *annotator) walkPipeline(pipe *parse.PipeNode, current *action) {
	for _, cmd := range pipe.Cmds {
		function, isCall := cmd.Args[0].(*parse.IdentifierNode)
		if isCall {
			a.result.functions = appendNew(a.result.functions, function.Ident)
		}
		for i, arg := range cmd.Args {
			if i > 0 || !isCall {
				cmd.Args[i] = a.walkOperand(arg, current)
			}
		}
		switch {
		case !isCall:
		case takesSite[function.Ident]:
			cmd.Args = slices.Insert(cmd.Args, 1, a.siteArgument(current, quotedKeyBefore(a.text[:function.Pos])))
		case (function.Ident == "eq" || function.Ident == "ne") && !slices.ContainsFunc(cmd.Args[1:], isLiteral):
			// eq and ne are built in and cannot be guarded. Given two maps, they print both in their error.
			for i, arg := range cmd.Args[1:] {
				cmd.Args[i+1] = newCall(arg.Position(), inspectHook, arg)
			}
		}
	}
	recordHasArguments(pipe)
}

func (a *annotator) walkOperand(node parse.Node, current *action) parse.Node {
	keys := keysOf(node)
	current.readsRelease = current.readsRelease || mentionsRelease(keys)
	current.readsAPIList = current.readsAPIList || exposesAPIList(keys)
	switch node := node.(type) {
	case *parse.PipeNode:
		a.walkPipeline(node, current)
	case *parse.ChainNode:
		node.Node = a.walkOperand(node.Node, current)
	case *parse.StringNode:
		// These are guesses that err on the safe side: the string may be the name in an include, or the key in an index.
		a.recurses = a.recurses || node.Text == a.tree.Name
		current.readsRelease = current.readsRelease || node.Text == "Release"
	case *parse.IdentifierNode:
		// This is a call with no arguments, as in: quote uuidv4.
		a.result.functions = appendNew(a.result.functions, node.Ident)
		if takesSite[node.Ident] {
			return newCall(node.Pos, node.Ident, a.siteArgument(current, quotedKeyBefore(a.text[:node.Pos])))
		}
	}
	return node
}

// siteArgument returns the hidden argument that tells a function its [Site].
func (a *annotator) siteArgument(current *action, key string) parse.Node {
	name := a.siteName(current) + key
	group := siteGroup{name, current.conditions}
	a.siteCounts[group]++
	id := strconv.FormatUint(uint64(current.conditions), 36) + "." + strconv.Itoa(a.siteCounts[group])
	site := newString(current.pos, string(newSite(name, id, current.loops)))
	if len(current.items) > 0 {
		return newCall(current.pos, rangeItemsHook, append([]parse.Node{site}, current.items...)...)
	}
	return site
}

// mentionsRelease reports whether a path of keys may lead to a part of .Release that changes between revisions. That
// includes .Release itself, which may be passed on whole, and the methods of $ that reach it without a key. If $ is
// printed, [run.inspect] sees that.
func mentionsRelease(keys []string) bool {
	if i := slices.Index(keys, "Release"); i >= 0 {
		return i == len(keys)-1 || !slices.Contains([]string{"Name", "Namespace", "Service"}, keys[i+1])
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		return slices.Contains([]string{"Revision", "IsInstall", "IsUpgrade", "YAML", "PathValue"}, key)
	})
}

// mayBeCollection reports whether the command that starts with node may yield a map or a list.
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
