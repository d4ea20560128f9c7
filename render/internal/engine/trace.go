package engine

import (
	"reflect"
	"text/template"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/flow"
)

// These hooks are only in traced templates. Each returns its first argument.
const (
	readHook   = "_read"
	wholeHook  = "_whole"
	testedHook = "_tested"
	listedHook = "_listed"
)

// tracing adds a hook wherever text/template itself looks into a value. Functions are traced by wrapping them.
type tracing struct{}

func addTracing(tree *parse.Tree) { flow.NewWalker(tracing{}, 0).Walk(tree) }

func (tracing) Keys(receiver parse.Node, _ flow.Set, keys []string) (flow.Set, parse.Node) {
	return 0, callWithKeys(readHook, receiver, keys)
}

func (tracing) Call(words []parse.Node, _ []flow.Set) flow.Set {
	// No function in the place of these two could skip arguments.
	if flow.Calls(words, "and") || flow.Calls(words, "or") {
		for i, word := range words[1:] {
			words[i+1] = call(word.Position(), testedHook, word)
		}
	}
	return 0
}

func (tracing) Use(use flow.Use, pipe *parse.PipeNode, _ flow.Set) flow.Set {
	if hook := [...]string{flow.Printed: wholeHook, flow.Tested: testedHook, flow.Ranged: listedHook, flow.Passed: ""}[use]; hook != "" {
		pipe.Cmds = append(pipe.Cmds, command(pipe.Pos, hook))
	}
	return 0
}

// tracingHooks returns the hooks that addTracing has added calls of.
func (r *run) tracingHooks() template.FuncMap {
	passing := func(note func(any)) any {
		return func(value reflect.Value) reflect.Value {
			note(valueOf(value))
			return value
		}
	}
	return template.FuncMap{
		readHook:  r.readKeys,
		wholeHook: passing(r.Tracker.Whole), testedHook: passing(r.Tracker.Tested), listedHook: passing(r.Tracker.Listed),
	}
}

func (r *run) readKeys(receiver reflect.Value, keys ...string) reflect.Value {
	value := valueOf(receiver)
	// .Values has methods, which come before its keys.
	for at, i := value, 0; i < len(keys); i++ {
		if values, isValues := at.(chartutil.Values); isValues && reflect.ValueOf(values).MethodByName(keys[i]).IsValid() {
			r.Tracker.Keys(value, keys[:i]...)
			if keys[i] != "AsMap" {
				r.Tracker.Whole(values)
			}
			r.Tracker.Keys(values, keys[i+1:]...)
			return receiver
		}
		entries, _ := asMap(at)
		at = entries[keys[i]]
	}
	r.Tracker.Keys(value, keys...)
	return receiver
}
