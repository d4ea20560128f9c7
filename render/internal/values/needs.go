package values

import (
	"maps"
	"slices"
	"text/template/parse"

	"github.com/topoform/topoform/render/internal/flow"
	"github.com/topoform/topoform/topology"
)

// Needs tells how many of a cluster's facts a template can read, without running it. It errs on the side of more.
func (t Template) Needs() topology.Need { return analyze(t.Text).need }

// AskedFields lists the fields that a template names in calls of supportsField.
func (t Template) AskedFields() []string { return analyze(t.Text).fields }

// ReadsAPIList reports whether a template may read .Topology.apiVersions.
func (t Template) ReadsAPIList() bool { return analyze(t.Text).apiList }

// What an expression may hold. Anything further in than these two has been accounted for.
const (
	wholeDot flow.Set = 1 << iota
	wholeTopology
)

// reach is what a template of values can read.
type reach struct {
	need topology.Need
	// variables are those of the environment that it names, and anyVariable is set if it computes a name.
	variables   []string
	anyVariable bool
	fields      []string
	apiList     bool
}

// analyze follows the dot and .Topology through fields, with, index and variables. Where either goes
// anywhere else, such as into toYaml or an include, all facts count as read.
func analyze(template []byte) *reach {
	r := &reach{}
	top, named := parse.New(""), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(string(template), "", "", named); err != nil {
		return r // Rendering will report it.
	}
	walker, trees := flow.NewWalker(r, wholeDot), slices.Collect(maps.Values(named))
	for grew := true; grew; {
		grew = walker.Walk(trees...)
	}
	return r
}

func (r *reach) Keys(_ parse.Node, from flow.Set, keys []string) (flow.Set, parse.Node) {
	return r.below(from, keys...), nil
}

func (r *reach) Call(words []parse.Node, args []flow.Set) flow.Set {
	last, endsInText := words[len(words)-1].(*parse.StringNode)
	switch readsVariable := flow.Calls(words, "env") || flow.Calls(words, "requiredEnv"); {
	case flow.Calls(words, "index") && len(words) == 3 && len(args) == 3 && endsInText:
		return r.below(args[1], last.Text)
	case flow.Calls(words, "supportsField") && endsInText:
		r.fields, r.need = append(r.fields, last.Text), max(r.need, topology.NeedShape)
	case readsVariable && endsInText:
		r.variables = append(r.variables, last.Text)
	case readsVariable || flow.Calls(words, "tpl"):
		r.anyVariable = true
	}
	r.escape(slices.Max(args))
	return 0
}

func (r *reach) Use(use flow.Use, _ *parse.PipeNode, value flow.Set) flow.Set {
	if use == flow.Tested {
		return value
	}
	r.escape(value)
	return 0
}

func (r *reach) below(from flow.Set, keys ...string) flow.Set {
	for _, key := range keys {
		if from&wholeTopology != 0 && (key == "supports" || key == "trafficDistribution") {
			r.need = topology.NeedSupport
		}
		if from&wholeTopology != 0 && key == "apiVersions" {
			r.apiList = true
		}
		if from&wholeDot == 0 || key != "Topology" {
			return 0
		}
		from, r.need = wholeTopology, max(r.need, topology.NeedShape)
	}
	return from
}

func (r *reach) escape(value flow.Set) {
	if value != 0 {
		r.need = topology.NeedSupport
		r.apiList = true
	}
}
