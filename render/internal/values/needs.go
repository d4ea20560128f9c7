package values

import (
	"text/template/parse"

	"github.com/topoform/topoform/topology"
)

// Needs tells how many of a cluster's facts a template can read, without running it. It errs on the side of more.
func (t Template) Needs() topology.Need { return analyze(t.Text).need }

// reach is a set of what an expression may hold. Anything further in than these two has been accounted for.
type reach uint8

const (
	wholeDot reach = 1 << iota
	wholeTopology
)

// reads is what a template of values can read.
type reads struct {
	need topology.Need
	// variables are those of the environment that it names, and anyVariable is set if it computes a name.
	variables   []string
	anyVariable bool

	holds map[string]reach
	grew  bool
}

// analyze follows the dot and .Topology through fields, with, index and variables. Where either goes
// anywhere else, such as into toYaml or an include, all facts count as read.
func analyze(template []byte) *reads {
	r := &reads{holds: map[string]reach{"$": wholeDot}}
	top, trees := parse.New(""), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(string(template), "", "", trees); err != nil {
		return r // Rendering will report it.
	}
	// A loop can use a variable before the line that assigns it.
	for r.grew = true; r.grew; {
		r.grew = false
		for _, tree := range trees {
			r.list(tree.Root, wholeDot)
		}
	}
	return r
}

func (r *reads) list(list *parse.ListNode, dot reach) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if printed := r.pipeline(node.Pipe, dot); len(node.Pipe.Decl) == 0 {
				r.escape(printed)
			}
		case *parse.IfNode:
			r.pipeline(node.Pipe, dot)
			r.list(node.List, dot)
			r.list(node.ElseList, dot)
		case *parse.WithNode:
			r.list(node.List, r.pipeline(node.Pipe, dot))
			r.list(node.ElseList, dot)
		case *parse.RangeNode:
			r.escape(r.pipeline(node.Pipe, dot))
			r.list(node.List, 0)
			r.list(node.ElseList, dot)
		case *parse.TemplateNode:
			r.escape(r.pipeline(node.Pipe, dot))
		}
	}
}

func (r *reads) pipeline(pipe *parse.PipeNode, dot reach) (result reach) {
	if pipe == nil {
		return 0
	}
	for _, command := range pipe.Cmds {
		r.escape(result)
		result = r.command(command.Args, dot)
	}
	for _, variable := range pipe.Decl {
		if name := variable.Ident[0]; r.holds[name]|result != r.holds[name] {
			r.holds[name], r.grew = r.holds[name]|result, true
		}
	}
	return result
}

func (r *reads) command(words []parse.Node, dot reach) reach {
	_, isCall := words[0].(*parse.IdentifierNode)
	if !isCall && len(words) == 1 {
		return r.operand(words[0], dot)
	}
	var last *parse.StringNode
	if len(words) > 1 {
		last, _ = words[len(words)-1].(*parse.StringNode)
	}
	switch name := words[0].String(); {
	case name == "index" && len(words) == 3 && last != nil:
		return r.fields(r.operand(words[1], dot), last.Text)
	case (name == "env" || name == "requiredEnv") && last != nil:
		r.variables = append(r.variables, last.Text)
	case name == "env" || name == "requiredEnv" || name == "tpl":
		r.anyVariable = true
	}
	for _, word := range words {
		r.escape(r.operand(word, dot))
	}
	return 0
}

func (r *reads) operand(node parse.Node, dot reach) reach {
	switch node := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return r.fields(dot, node.Ident...)
	case *parse.VariableNode:
		return r.fields(r.holds[node.Ident[0]], node.Ident[1:]...)
	case *parse.ChainNode:
		return r.fields(r.operand(node.Node, dot), node.Field...)
	case *parse.PipeNode:
		return r.pipeline(node, dot)
	}
	return 0
}

func (r *reads) fields(from reach, keys ...string) reach {
	for _, key := range keys {
		if from&wholeTopology != 0 && (key == "supports" || key == "trafficDistribution") {
			r.need = topology.NeedSupport
		}
		if from&wholeDot == 0 || key != "Topology" {
			return 0
		}
		from, r.need = wholeTopology, max(r.need, topology.NeedShape)
	}
	return from
}

func (r *reads) escape(value reach) {
	if value != 0 {
		r.need = topology.NeedSupport
	}
}
