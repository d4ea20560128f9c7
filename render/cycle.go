package render

import (
	"errors"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/instrument"
)

// A template may put a map inside itself, and some charts do. To print or copy that map would overflow the
// stack, which ends the process. Only set and merge can close such a loop, so their hooks watch for one, and
// the chart then runs again with every use of a value guarded.

var errNeedsGuards = errors.New("a map holds itself")

type dict = map[string]any

// Finite is the guard.
func (h hooks) Finite(value any) any {
	if isEndless(value) {
		h.run.abort(errEndlessValue)
	}
	return value
}

func (h hooks) Set(into dict, key string, value any) dict {
	into[key] = value
	h.noticeLoop(value)
	return into
}

func (h hooks) Merge(into dict, from ...dict) any {
	defer h.guardMerge(into, from)()
	return sprigFunctions()["merge"].(func(dict, ...dict) any)(into, from...)
}

func (h hooks) MergeOverwrite(into dict, from ...dict) any {
	defer h.guardMerge(into, from)()
	return sprigFunctions()["mergeOverwrite"].(func(dict, ...dict) any)(into, from...)
}

func (h hooks) MustMerge(into dict, from ...dict) (any, error) {
	defer h.guardMerge(into, from)()
	return sprigFunctions()["mustMerge"].(func(dict, ...dict) (any, error))(into, from...)
}

func (h hooks) MustMergeOverwrite(into dict, from ...dict) (any, error) {
	defer h.guardMerge(into, from)()
	return sprigFunctions()["mustMergeOverwrite"].(func(dict, ...dict) (any, error))(into, from...)
}

// guardMerge lets one endless map pass, as a merge goes only as deep as two of its maps both do.
func (h hooks) guardMerge(into dict, from []dict) (after func()) {
	if h.run.dialect&instrument.Guarded != 0 {
		if endless := slices.DeleteFunc(append([]dict{into}, from...), func(d dict) bool { return !isEndless(d) }); len(endless) > 1 {
			h.run.abort(errEndlessValue)
		}
	}
	return func() { h.noticeLoop(into) }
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
