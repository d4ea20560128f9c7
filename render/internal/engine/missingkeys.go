package engine

import (
	"slices"
	"text/template/parse"

	"github.com/topoform/topoform/render/internal/flow"
)

// A template of computed values fails on a missing key, so that a misspelt fact is caught. Results of lookup are
// exempt, because lookup returns an empty map when there is no such object, or no cluster.

// fromLookup marks an expression whose value may have come from lookup.
const fromLookup flow.Set = 1

// lookupAnalysis passes each value that comes from lookup through missingKeysHook before its keys are read.
type lookupAnalysis struct{}

func allowMissingKeysInLookups(tree *parse.Tree) { flow.NewWalker(lookupAnalysis{}, 0).Walk(tree) }

func (lookupAnalysis) Keys(receiver parse.Node, from flow.Set, keys []string) (flow.Set, parse.Node) {
	if from != fromLookup {
		return from, nil
	}
	return from, newCallWithKeys(missingKeysHook, receiver, keys)
}

func (lookupAnalysis) Call(words []parse.Node, args []flow.Set) flow.Set {
	if flow.Calls(words, "lookup") {
		return fromLookup
	}
	return slices.Max(args)
}

func (lookupAnalysis) Use(_ flow.Use, _ *parse.PipeNode, value flow.Set) flow.Set { return value }

// withMissingKeysAsNil returns nested maps that have only the given path of keys. The path leads to the same value as
// in the original, or to nil if a key is missing there.
func withMissingKeysAsNil(value any, keys ...string) any {
	entries, isMap := value.(map[string]any)
	if !isMap || len(keys) == 0 {
		return value
	}
	return map[string]any{keys[0]: withMissingKeysAsNil(entries[keys[0]], keys[1:]...)}
}
