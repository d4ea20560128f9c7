package engine

import (
	"reflect"
	"text/template"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/flow"
)

// These hooks exist only in traced templates. Each returns its first argument.
const (
	readHook    = "_read"
	printedHook = "_printed"
	testedHook  = "_tested"
	rangedHook  = "_ranged"
)

// tracingAnalysis inserts a hook wherever text/template itself looks into a value: to read a key, print, test or range.
// Function calls are traced by wrapping the functions instead (trace_funcs.go).
type tracingAnalysis struct{}

func addTracing(tree *parse.Tree) { flow.NewWalker(tracingAnalysis{}, 0).Walk(tree) }

func (tracingAnalysis) Keys(receiver parse.Node, _ flow.Set, keys []string) (flow.Set, parse.Node) {
	return 0, newCallWithKeys(readHook, receiver, keys)
}

func (tracingAnalysis) Call(words []parse.Node, _ []flow.Set) flow.Set {
	// and and or cannot be wrapped, because no ordinary function can leave its later arguments unevaluated.
	if flow.Calls(words, "and") || flow.Calls(words, "or") {
		for i, word := range words[1:] {
			words[i+1] = newCall(word.Position(), testedHook, word)
		}
	}
	return 0
}

func (tracingAnalysis) Use(use flow.Use, pipe *parse.PipeNode, _ flow.Set) flow.Set {
	hooks := [...]string{flow.Printed: printedHook, flow.Tested: testedHook, flow.Ranged: rangedHook, flow.Passed: ""}
	if hook := hooks[use]; hook != "" {
		pipe.Cmds = append(pipe.Cmds, newCommand(pipe.Pos, hook))
	}
	return 0
}

// tracingHooks returns the hooks whose calls addTracing inserts.
func (r *run) tracingHooks() template.FuncMap {
	passThrough := func(record func(any)) any {
		return func(value reflect.Value) reflect.Value {
			record(valueOf(value))
			return value
		}
	}
	return template.FuncMap{
		readHook:    r.readKeys,
		printedHook: passThrough(r.Tracker.Whole), testedHook: passThrough(r.Tracker.Tested), rangedHook: passThrough(r.Tracker.Listed),
	}
}

// readKeys records that a path of keys is read from receiver, as in .a.b.
func (r *run) readKeys(receiver reflect.Value, keys ...string) reflect.Value {
	value := valueOf(receiver)
	current := value
	for i, key := range keys {
		// .Values has methods, such as AsMap and YAML, which take precedence over its keys.
		if values, isValues := current.(chartutil.Values); isValues && reflect.ValueOf(values).MethodByName(key).IsValid() {
			r.Tracker.Keys(value, keys[:i]...)
			if key != "AsMap" {
				r.Tracker.Whole(values)
			}
			r.Tracker.Keys(values, keys[i+1:]...)
			return receiver
		}
		entries, _ := asMap(current)
		current = entries[key]
	}
	r.Tracker.Keys(value, keys...)
	return receiver
}
