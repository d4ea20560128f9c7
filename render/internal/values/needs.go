package values

import (
	"maps"
	"slices"
	"text/template/parse"

	"github.com/topoform/topoform/render/internal/flow"
	"github.com/topoform/topoform/topology"
)

// FactUsage says which of a cluster's facts some templates may read. It errs on the side of more.
type FactUsage struct {
	Need topology.Need
	// Fields are those that are named in calls of supportsField.
	Fields []string
	// ReadsAPIList is set if .Topology.apiVersions may be read.
	ReadsAPIList bool
}

// FactUsageOf analyzes a template without running it.
func FactUsageOf(template []byte) FactUsage { return analyze(template).FactUsage }

// Merge returns the combined usage of two groups of templates.
func (u FactUsage) Merge(other FactUsage) FactUsage {
	return FactUsage{
		Need:         max(u.Need, other.Need),
		Fields:       slices.Concat(u.Fields, other.Fields),
		ReadsAPIList: u.ReadsAPIList || other.ReadsAPIList,
	}
}

// What an expression may hold. Anything further in than these two has been accounted for.
const (
	wholeDot flow.Set = 1 << iota
	wholeTopology
)

// reach is what a template of values can read.
type reach struct {
	FactUsage
	// variables are those of the environment that it names, and anyVariable is set if it computes a name.
	variables   []string
	anyVariable bool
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
		r.Fields, r.Need = append(r.Fields, last.Text), max(r.Need, topology.NeedShape)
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
			r.Need = topology.NeedSupport
		}
		if from&wholeTopology != 0 && key == "apiVersions" {
			r.ReadsAPIList = true
		}
		if from&wholeDot == 0 || key != "Topology" {
			return 0
		}
		from, r.Need = wholeTopology, max(r.Need, topology.NeedShape)
	}
	return from
}

func (r *reach) escape(value flow.Set) {
	if value != 0 {
		r.Need = topology.NeedSupport
		r.ReadsAPIList = true
	}
}
