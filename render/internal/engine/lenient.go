package engine

import (
	"slices"
	"text/template/parse"

	"github.com/topoform/topoform/render/internal/flow"
)

// A template of values fails on a missing key, to catch a misspelt fact. What lookup gives is exempt, since
// that is an empty map wherever there is no such object, or no cluster.

// lookedUp is what may have come from lookup.
const lookedUp flow.Set = 1

// leniency passes whatever comes from lookup through a hook before its keys are read.
type leniency struct{}

func exemptLookups(tree *parse.Tree) { flow.NewWalker(leniency{}, 0).Walk(tree) }

func (leniency) Keys(receiver parse.Node, from flow.Set, keys []string) (flow.Set, parse.Node) {
	if from != lookedUp {
		return from, nil
	}
	return from, callWithKeys(keysHook, receiver, keys)
}

func (leniency) Call(words []parse.Node, args []flow.Set) flow.Set {
	if flow.Calls(words, "lookup") {
		return lookedUp
	}
	return slices.Max(args)
}

func (leniency) Use(_ flow.Use, _ *parse.PipeNode, value flow.Set) flow.Set { return value }

// withKeys returns a value in which a path of keys leads where it does in value, but to nil for a missing one.
func withKeys(value any, keys ...string) any {
	entries, isMap := value.(map[string]any)
	if !isMap || len(keys) == 0 {
		return value
	}
	return map[string]any{keys[0]: withKeys(entries[keys[0]], keys[1:]...)}
}
