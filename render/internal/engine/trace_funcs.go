package engine

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"
)

// callObserver is told of a function call after it has returned. Variadic arguments are spread into args.
type callObserver func(args []any, result any)

// observerFor returns an observer that records what a function reads of the maps that it is given. It returns nil if
// the function only passes them on. Any function that is not listed counts as reading them whole.
func (r *run) observerFor(function string) callObserver {
	forEachArgument := func(record func(any)) callObserver {
		return func(args []any, _ any) {
			for _, arg := range args {
				record(arg)
			}
		}
	}
	t := r.Tracker
	switch name := strings.ToLower(strings.TrimPrefix(function, "must")); name {
	case "default", "empty", "coalesce", "ternary", "all", "any":
		return forEachArgument(t.Tested)
	case "compact":
		return func(args []any, _ any) {
			items, _ := args[0].([]any)
			forEachArgument(t.Tested)(items, nil)
		}
	case "keys", "values":
		return forEachArgument(t.Listed)
	case "get", "haskey", "pick":
		return func(args []any, _ any) {
			forEachArgument(func(key any) { t.Keys(args[0], fmt.Sprint(key)) })(args[1:], nil)
		}
	case "pluck":
		return func(args []any, _ any) {
			forEachArgument(func(from any) { t.Keys(from, fmt.Sprint(args[0])) })(args[1:], nil)
		}
	case "dig": // The arguments are the keys, a default and the map.
		return func(args []any, _ any) {
			t.Keys(args[len(args)-1], fromSprig[func(any) []string]("toStrings")(args[:len(args)-2])...)
		}
	case "deepcopy", "merge", "mergeoverwrite", "omit":
		return func(args []any, result any) { forEachArgument(func(from any) { t.Copied(result, from) })(args, nil) }
	case "include", "tpl", "set", "not", "len", "index": // The last three record their reads themselves.
		return nil
	}
	if isShallowFunction()[function] {
		return nil
	}
	return forEachArgument(t.Whole)
}

func withObserver(function any, observe callObserver) any {
	original := reflect.ValueOf(function)
	if observe == nil || !takesCollections(original.Type()) {
		return function
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		results := forward(original, args)
		var spread []any
		for i, arg := range args {
			if i < len(args)-1 || !original.Type().IsVariadic() {
				spread = append(spread, arg.Interface())
				continue
			}
			for _, item := range arg.Seq2() {
				spread = append(spread, item.Interface())
			}
		}
		observe(spread, results[0].Interface())
		return results
	}).Interface()
}

// tracedBuiltins replace the built-in functions of text/template, which cannot be wrapped. On an argument of the wrong
// type they may panic, which text/template turns into an error.
func (r *run) tracedBuiltins() template.FuncMap {
	return template.FuncMap{
		"not": func(value any) bool {
			r.Tracker.Tested(value)
			truth, _ := template.IsTrue(value)
			return !truth
		},
		"len": func(value any) int {
			r.Tracker.Listed(value)
			return reflect.ValueOf(value).Len()
		},
		"index": func(value any, indexes ...any) any {
			for _, index := range indexes {
				if key, isKey := index.(string); isKey {
					r.Tracker.Keys(value, key)
				}
				value = itemAt(reflect.ValueOf(value), reflect.ValueOf(index)).Interface()
			}
			return value
		},
	}
}

func itemAt(collection, index reflect.Value) reflect.Value {
	if collection.Kind() != reflect.Map {
		return collection.Index(int(index.Convert(reflect.TypeFor[int]()).Int()))
	}
	if item := collection.MapIndex(index); item.IsValid() {
		return item
	}
	return reflect.Zero(collection.Type().Elem())
}
