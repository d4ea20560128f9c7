package render

import (
	"errors"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/instrument"
)

// A template may put a map inside itself, and some charts do. To print or copy that map would overflow the
// stack, which ends the process. Only set and merge can close such a loop, so their hooks watch for one, and
// the chart then runs again with every use of a value guarded.

var errNeedsGuards = errors.New("a map holds itself")

type dict = map[string]any

// Finite is the guard. As a reflect.Value, what passes it is still the very same to the engine.
func (h hooks) Finite(value reflect.Value) reflect.Value {
	if value.IsValid() && isEndless(value.Interface()) {
		h.run.abort(errEndlessValue)
	}
	return value
}

func (h hooks) Set(into dict, key string, value any) dict {
	into[key] = value
	h.noticeLoop(value)
	return into
}

func (h hooks) MustMerge(into dict, from ...dict) (any, error) {
	return h.merge("mustMerge", into, from)
}

func (h hooks) MustMergeOverwrite(into dict, from ...dict) (any, error) {
	return h.merge("mustMergeOverwrite", into, from)
}

func (h hooks) Merge(into dict, from ...dict) any { return orEmpty(h.MustMerge(into, from...)) }

func (h hooks) MergeOverwrite(into dict, from ...dict) any {
	return orEmpty(h.MustMergeOverwrite(into, from...))
}

// orEmpty is how Sprig's functions without "must" fail.
func orEmpty(result any, err error) any {
	if err != nil {
		return ""
	}
	return result
}

// merge lets one endless map pass, as a merge goes only as deep as both of its maps do.
func (h hooks) merge(function string, into dict, from []dict) (any, error) {
	for _, next := range from {
		if h.run.dialect&instrument.Guarded != 0 && isEndless(into) && isEndless(next) {
			h.run.abort(errEndlessValue)
		}
		merged, err := sprigFunctions()[function].(func(dict, ...dict) (any, error))(into, next)
		if err != nil {
			return nil, err
		}
		into = merged.(dict)
		h.noticeLoop(into)
	}
	return into, nil
}

func (h hooks) noticeLoop(value any) {
	if h.run.dialect&instrument.Guarded == 0 && isEndless(value) {
		h.run.abort(errNeedsGuards)
	}
}

// isEndless is also true of a value that holds another so many times over that it may as well be.
func isEndless(value any) bool {
	budget := maxValueSize
	return !fits(value, maxValueDepth, &budget)
}

func fits(value any, depth int, budget *int) bool {
	if *budget--; depth == 0 || *budget < 0 {
		return false
	}
	switch value := value.(type) {
	case chartutil.Values:
		return fits(dict(value), depth, budget)
	case dict:
		for _, item := range value {
			if !fits(item, depth-1, budget) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !fits(item, depth-1, budget) })
	case [][]any: // What chunk returns.
		return !slices.ContainsFunc(value, func(item []any) bool { return !fits(item, depth-1, budget) })
	}
	return true
}
