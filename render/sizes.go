package render

import (
	"math"
	"strings"
	"sync"

	"github.com/Masterminds/sprig/v3"
)

// These hooks refuse a size with which Sprig's function would fill the memory in one call.

var sprigFunctions = sync.OnceValue(sprig.GenericFuncMap)

func (hooks) Until(count int) ([]int, error) {
	if err := checkSequence(0, count, 1); err != nil {
		return nil, err
	}
	return sprigFunctions()["until"].(func(int) []int)(count), nil
}

func (hooks) UntilStep(start, stop, step int) ([]int, error) {
	if err := checkSequence(start, stop, step); err != nil {
		return nil, err
	}
	return sprigFunctions()["untilStep"].(func(int, int, int) []int)(start, stop, step), nil
}

func (hooks) Seq(bounds ...int) (_ string, err error) {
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
	return sprigFunctions()["seq"].(func(...int) string)(bounds...), nil
}

func checkSequence(start, stop, step int) error {
	distance, stride := math.Abs(float64(stop)-float64(start)), math.Abs(float64(step))
	overflows := math.Abs(float64(stop))+stride >= math.MaxInt64
	if step != 0 && distance/stride > maxListLength || overflows {
		return errListTooLong
	}
	return nil
}

func (hooks) Repeat(count int, text string) (string, error) {
	if float64(count)*float64(len(text)) > maxRenderedBytes {
		return "", errTooMuchText
	}
	return strings.Repeat(text, count), nil
}

func (hooks) Indent(spaces int, text string) (string, error) {
	if float64(spaces)*float64(strings.Count(text, "\n")+1) > maxRenderedBytes {
		return "", errTooMuchText
	}
	return sprigFunctions()["indent"].(func(int, string) string)(spaces, text), nil
}

func (h hooks) Nindent(spaces int, text string) (string, error) {
	indented, err := h.Indent(spaces, text)
	return "\n" + indented, err
}
