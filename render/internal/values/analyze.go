package values

import (
	"maps"
	"reflect"
	"slices"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/flow"
	"github.com/topoform/topoform/topology"
)

// FactUsage says which of a cluster's facts some templates may read. It may overestimate.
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

// These mark an expression that may be the root context, or all of .Topology. Anything below them needs no mark, since
// its use has been recorded on the way.
const (
	wholeDot flow.Set = 1 << iota
	wholeTopology
)

// analysis is what a template of computed values may read. It implements [flow.Analysis].
type analysis struct {
	FactUsage
	// variables are the environment variables that it names. anyVariable is set if it may compute a name.
	variables   []string
	anyVariable bool
}

// analyze follows the root context and .Topology through fields, with, index and variables. If either escapes, for
// example into toYaml or an include, all facts count as read.
func analyze(template []byte) *analysis {
	a := &analysis{}
	top, named := parse.New(""), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(string(template), "", "", named); err != nil {
		return a // Rendering will report it.
	}
	walker, trees := flow.NewWalker(a, wholeDot), slices.Collect(maps.Values(named))
	for grew := true; grew; {
		grew = walker.Walk(trees...)
	}
	return a
}

func (a *analysis) Keys(_ parse.Node, from flow.Set, keys []string) (flow.Set, parse.Node) {
	return a.followKeys(from, keys...), nil
}

func (a *analysis) Call(words []parse.Node, args []flow.Set) flow.Set {
	last, endsInText := words[len(words)-1].(*parse.StringNode)
	readsVariable := flow.Calls(words, "env") || flow.Calls(words, "requiredEnv")
	indexesOneKey := flow.Calls(words, "index") && len(words) == 3 && len(args) == 3
	switch {
	case indexesOneKey && endsInText:
		return a.followKeys(args[1], last.Text)
	case flow.Calls(words, "supportsField") && endsInText:
		a.Fields = append(a.Fields, last.Text)
		a.Need = max(a.Need, topology.NeedShape)
	case readsVariable && endsInText:
		a.variables = append(a.variables, last.Text)
	case readsVariable || flow.Calls(words, "tpl"):
		a.anyVariable = true
	}
	a.escape(slices.Max(args))
	return 0
}

func (a *analysis) Use(use flow.Use, _ *parse.PipeNode, value flow.Set) flow.Set {
	if use == flow.Tested {
		return value
	}
	a.escape(value)
	return 0
}

func (a *analysis) followKeys(from flow.Set, keys ...string) flow.Set {
	for _, key := range keys {
		if isMethodOfRoot(key) {
			a.escape(from & wholeDot)
		}
		if from&wholeTopology != 0 && (key == "supports" || key == "trafficDistribution") {
			a.Need = topology.NeedSupport
		}
		if from&wholeTopology != 0 && key == "apiVersions" {
			a.ReadsAPIList = true
		}
		if from&wholeDot == 0 || key != "Topology" {
			return 0
		}
		from = wholeTopology
		a.Need = max(a.Need, topology.NeedShape)
	}
	return from
}

// isMethodOfRoot reports whether a key names a method of the root context, such as AsMap or PathValue. Each of those can
// reach .Topology.
func isMethodOfRoot(key string) bool {
	_, found := reflect.TypeFor[chartutil.Values]().MethodByName(key)
	return found
}

// escape records that a value goes where the analysis cannot follow it.
func (a *analysis) escape(value flow.Set) {
	if value != 0 {
		a.Need = topology.NeedSupport
		a.ReadsAPIList = true
	}
}
