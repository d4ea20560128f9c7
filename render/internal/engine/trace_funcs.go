package engine

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"
)

// observer is told of a call that has been made. Variadic arguments are spread.
type observer func(args []any, result any)

// observer returns what a function does with the maps that it is given, or nil if it only passes them on. A function
// that is not known to do less reads all of them.
func (r *run) observer(function string) observer {
	each := func(note func(any)) observer {
		return func(args []any, _ any) {
			for _, arg := range args {
				note(arg)
			}
		}
	}
	t := r.Tracker
	switch name := strings.ToLower(strings.TrimPrefix(function, "must")); name {
	case "default", "empty", "coalesce", "ternary", "all", "any":
		return each(t.Tested)
	case "compact":
		return func(args []any, _ any) {
			items, _ := args[0].([]any)
			each(t.Tested)(items, nil)
		}
	case "keys", "values":
		return each(t.Listed)
	case "get", "haskey", "pick":
		return func(args []any, _ any) { each(func(key any) { t.Keys(args[0], fmt.Sprint(key)) })(args[1:], nil) }
	case "pluck":
		return func(args []any, _ any) { each(func(from any) { t.Keys(from, fmt.Sprint(args[0])) })(args[1:], nil) }
	case "dig": // Its keys come before a default and the map.
		return func(args []any, _ any) {
			t.Keys(args[len(args)-1], fromSprig[func(any) []string]("toStrings")(args[:len(args)-2])...)
		}
	case "deepcopy", "merge", "mergeoverwrite", "omit":
		return func(args []any, result any) { each(func(from any) { t.Copied(result, from) })(args, nil) }
	case "include", "tpl", "set", "not", "len", "index": // The last three report for themselves.
		return nil
	}
	if isShallow()[function] {
		return nil
	}
	return each(t.Whole)
}

func observed(function any, observe observer) any {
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

// tracedBuiltins stand in for those of text/template, which cannot be wrapped. Where one is given nonsense it may
// panic, which text/template turns into an error.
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
