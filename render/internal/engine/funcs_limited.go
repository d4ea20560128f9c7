package engine

import (
	"errors"
	"math"
	"strings"
	"text/template"

	"github.com/topoform/topoform/render/internal/limit"
)

// sizeLimitedFunctions replace the Sprig functions that could exhaust memory, either in one call or by growing a map.
func (r *run) sizeLimitedFunctions() template.FuncMap {
	return template.FuncMap{
		"repeat": r.repeat, "replace": r.replace, "indent": r.indent, "nindent": r.nindent,
		"until": r.until, "untilStep": r.untilStep, "seq": seq,
		"deepCopy": r.deepCopy, "mustDeepCopy": r.deepCopy,
		"set":                r.setKey,
		"mustMerge":          r.checkedMerge("mustMerge"),
		"mustMergeOverwrite": r.checkedMerge("mustMergeOverwrite"),
		"merge":              emptyOnError(r.checkedMerge("mustMerge")),
		"mergeOverwrite":     emptyOnError(r.checkedMerge("mustMergeOverwrite")),
	}
}

// reserveText checks the size of a text before it is built. The size is a float, because it is a product that could
// overflow an int.
func (r *run) reserveText(size float64) error {
	if size > limit.RenderedBytes {
		return limit.ErrRenderedBytes
	}
	return r.countReceived(int(size))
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
	return list, r.countReceived(len(list) * listEntryBytes / 2)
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
	budget := sizeBudget{entries: limit.ValueEntries, bytes: limit.RenderedBytes}
	if err := budget.spend(value, limit.ValueDepth); err != nil {
		return nil, err
	}
	entries := limit.ValueEntries - budget.entries
	r.usage.measureCredit += entries
	if err := r.countReceived(entries * (mapEntryBytes + mapBytes)); err != nil {
		return nil, err
	}
	return deepCopy(value), nil
}

func (r *run) setKey(into map[string]any, key string, value any) (map[string]any, error) {
	into[key] = value
	// The value is checked first, because that earns the credit for measuring the map.
	if err := r.usage.checkStored(value); err != nil {
		return nil, err
	}
	return into, r.usage.checkStored(into)
}

type mergeFunc = func(into map[string]any, from ...map[string]any) (any, error)

// checkedMerge wraps one of Sprig's merges. It checks and merges one map at a time, because each merge may create a
// cycle that the next would follow.
func (r *run) checkedMerge(name string) mergeFunc {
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
		return into, r.usage.checkStored(into)
	}
}

// emptyOnError makes a merge return "" on failure, as Sprig's functions without "must" do. Exceeding a limit is still
// an error.
func emptyOnError(merge mergeFunc) mergeFunc {
	return func(into map[string]any, from ...map[string]any) (any, error) {
		merged, err := merge(into, from...)
		if err != nil && !errors.As(err, new(limit.Error)) {
			return "", nil
		}
		return merged, err
	}
}
