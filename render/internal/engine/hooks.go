package engine

import (
	"maps"
	"reflect"
	"text/template"
)

// The hooks are the functions whose calls annotate adds. The parser does not know them, so no template can
// call one itself.
const (
	turnHook    = "_turn"
	enterHook   = "_enter"
	leaveHook   = "_leave"
	suspendHook = "_suspend"
	resumeHook  = "_resume"
	itemsHook   = "_items"
	holdHook    = "_hold"
	declareHook = "_declare"
	finiteHook  = "_finite"
	releaseHook = "_release"
	keysHook    = "_keys"
	askedHook   = "_asked"
	apiListHook = "_apiList"
)

// A value that passes a hook as a reflect.Value is still the very same to text/template, even if it is missing.
func (r *run) hooks() template.FuncMap {
	hooks := template.FuncMap{
		turnHook: func(depth int, key, element any) (bool, error) {
			r.stack.turn(depth, key, element)
			return false, r.step()
		},
		enterHook: func(site Site, name string, dot reflect.Value) (reflect.Value, error) {
			return dot, r.enter(site, name, valueOf(dot))
		},
		leaveHook: func() bool {
			r.leave()
			return false
		},
		suspendHook: func() bool {
			r.stack.suspendTurns()
			return false
		},
		resumeHook: func() bool {
			r.stack.resumeTurns()
			return false
		},
		itemsHook: func(site Site, items ...any) Site {
			r.stack.top().items = items
			return site
		},
		holdHook: func(value reflect.Value) (reflect.Value, error) {
			return value, r.usage.hold(valueOf(value))
		},
		declareHook: func(value reflect.Value) (reflect.Value, error) {
			text, _ := valueOf(value).(string)
			return value, r.received(len(text))
		},
		finiteHook: func(value reflect.Value) (reflect.Value, error) {
			return value, r.inspect(valueOf(value))
		},
		keysHook: withKeys,
		askedHook: func(api reflect.Value) reflect.Value {
			r.recordAskedAPI(valueOf(api))
			return api
		},
		apiListHook: func() bool {
			r.result.ReadAPIList = true
			return false
		},
		releaseHook: func() bool {
			r.result.UsesRelease = true
			return false
		},
	}
	if r.dialect.traced {
		maps.Copy(hooks, r.tracingHooks())
	}
	return hooks
}

func valueOf(value reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	return value.Interface()
}
