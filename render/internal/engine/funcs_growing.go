package engine

import (
	"errors"
	"math"
	"strings"
	"text/template"

	"github.com/topoform/topoform/render/internal/limit"
)

// growingFunctions are Sprig's functions that can fill the memory: in one call, or by changing a map.
func (r *run) growingFunctions() template.FuncMap {
	return template.FuncMap{
		"repeat": r.repeat, "replace": r.replace, "indent": r.indent, "nindent": r.nindent,
		"until": r.until, "untilStep": r.untilStep, "seq": seq,
		"deepCopy": r.deepCopy, "mustDeepCopy": r.deepCopy,
		"set":                r.setKey,
		"mustMerge":          r.merger("mustMerge"),
		"mustMergeOverwrite": r.merger("mustMergeOverwrite"),
		"merge":              orEmpty(r.merger("mustMerge")),
		"mergeOverwrite":     orEmpty(r.merger("mustMergeOverwrite")),
	}
}

// reserveText checks a text before it is made. Its size is a float, since the product may overflow.
func (r *run) reserveText(size float64) error {
	if size > limit.RenderedBytes {
		return limit.ErrRenderedBytes
	}
	return r.received(int(size))
}

func (r *run) repeat(count int, text string) (string, error) {
	if err := r.reserveText(float64(count) * float64(len(text))); err != nil {
		return "", err
	}
	return strings.Repeat(text, count), nil
}

func (r *run) replace(old, replacement, text string) (string, error) {
	if err := r.reserveText(float64(strings.Count(text, old)) * float64(len(replacement))); err != nil {
		return "", err
	}
	return strings.ReplaceAll(text, old, replacement), nil
}

func (r *run) indent(spaces int, text string) (string, error) {
	if err := r.reserveText(float64(spaces) * float64(strings.Count(text, "\n")+1)); err != nil {
		return "", err
	}
	return fromSprig[func(int, string) string]("indent")(spaces, text), nil
}

func (r *run) nindent(spaces int, text string) (string, error) {
	indented, err := r.indent(spaces, text)
	return "\n" + indented, err
}

func (r *run) until(count int) ([]int, error) {
	if count < 0 {
		return r.untilStep(0, count, -1)
	}
	return r.untilStep(0, count, 1)
}

func (r *run) untilStep(start, stop, step int) ([]int, error) {
	if err := checkSequence(start, stop, step); err != nil {
		return nil, err
	}
	list := fromSprig[func(int, int, int) []int]("untilStep")(start, stop, step)
	return list, r.received(len(list) * listEntryBytes / 2)
}

func seq(bounds ...int) (_ string, err error) {
	switch len(bounds) {
	case 1:
		err = checkSequence(1, bounds[0], 1)
	case 2:
		err = checkSequence(bounds[0], bounds[1], 1)
	case 3:
		err = checkSequence(bounds[0], bounds[2], bounds[1])
	}
	if err != nil {
		return "", err
	}
	return fromSprig[func(...int) string]("seq")(bounds...), nil
}

func checkSequence(start, stop, step int) error {
	distance, stride := math.Abs(float64(stop)-float64(start)), math.Abs(float64(step))
	overflows := math.Abs(float64(stop))+stride >= math.MaxInt64
	if step != 0 && distance/stride > limit.ListLength || overflows {
		return limit.ErrListLength
	}
	return nil
}

func (r *run) deepCopy(value any) (any, error) {
	room := extent{entries: limit.ValueEntries, bytes: limit.RenderedBytes}
	if err := room.take(value, limit.ValueDepth); err != nil {
		return nil, err
	}
	entries := limit.ValueEntries - room.entries
	r.usage.credit += entries
	if err := r.received(entries * (mapEntryBytes + mapBytes)); err != nil {
		return nil, err
	}
	return deepCopy(value), nil
}

func (r *run) setKey(into map[string]any, key string, value any) (map[string]any, error) {
	into[key] = value
	// The value first, since it earns the credit with which the map is measured.
	if err := r.usage.hold(value); err != nil {
		return nil, err
	}
	return into, r.usage.hold(into)
}

type mergeFunc = func(into map[string]any, from ...map[string]any) (any, error)

// merger merges one map at a time, since each merge may close a loop that the next would follow.
func (r *run) merger(name string) mergeFunc {
	merge := fromSprig[mergeFunc](name)
	return func(into map[string]any, from ...map[string]any) (any, error) {
		for _, next := range from {
			if err := checkMergeable(into, next, limit.ValueDepth); err != nil {
				return nil, err
			}
			merged, err := merge(into, next)
			if err != nil {
				return nil, err
			}
			into = merged.(map[string]any)
		}
		return into, r.usage.hold(into)
	}
}

// orEmpty makes a merge fail as Sprig's functions without "must" do, unless it has gone past a limit.
func orEmpty(merge mergeFunc) mergeFunc {
	return func(into map[string]any, from ...map[string]any) (any, error) {
		merged, err := merge(into, from...)
		if err != nil && !errors.As(err, new(limit.Error)) {
			return "", nil
		}
		return merged, err
	}
}
