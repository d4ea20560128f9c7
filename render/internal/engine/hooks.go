package engine

import (
	"maps"
	"reflect"
	"text/template"
)

// The hooks are the functions whose calls [annotate] inserts. The parser does not know their names, so a template
// cannot call one itself.
const (
	// iterationHook runs at the start of each iteration of a range.
	iterationHook = "_iteration"
	// enterHook and leaveHook surround a template action.
	enterHook = "_enter"
	leaveHook = "_leave"
	// suspendHook and resumeHook surround a block action inside a range.
	suspendHook = "_suspend"
	resumeHook  = "_resume"
	// rangeItemsHook records the keys and elements of the ranges around a call site.
	rangeItemsHook = "_rangeItems"
	// storeHook sees a value that is assigned to an existing variable.
	storeHook = "_store"
	// declareHook sees the value of a new variable in a recursive template.
	declareHook = "_declare"
	// inspectHook sees a value that is about to be printed or compared.
	inspectHook = "_inspect"
	// missingKeysHook sees a result of lookup before its keys are read.
	missingKeysHook = "_missingKeys"
	// askedHook sees the argument of .Capabilities.APIVersions.Has.
	askedHook = "_asked"
	// releaseHook runs before an action that may read the revision, and apiListHook before one that may read the list
	// of APIs.
	releaseHook = "_release"
	apiListHook = "_apiList"
)

// hooks returns the hooks of this run. Those that pass a value through take a reflect.Value, because that is the only
// way to leave a missing value missing. With any, it would become nil.
func (r *run) hooks() template.FuncMap {
	hooks := template.FuncMap{
		iterationHook: func(depth int, key, element any) (bool, error) {
			r.stack.startTurn(depth, key, element)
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
		rangeItemsHook: func(site Site, items ...any) Site {
			r.stack.top().items = items
			return site
		},
		storeHook: func(value reflect.Value) (reflect.Value, error) {
			return value, r.usage.checkStored(valueOf(value))
		},
		declareHook: func(value reflect.Value) (reflect.Value, error) {
			text, _ := valueOf(value).(string)
			return value, r.countReceived(len(text))
		},
		inspectHook: func(value reflect.Value) (reflect.Value, error) {
			return value, r.inspect(valueOf(value))
		},
		missingKeysHook: withMissingKeysAsNil,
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
