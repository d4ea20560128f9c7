package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	words "github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/render/internal/limit"
)

// Error is the failure of a template. Its message may quote any value.
type Error struct {
	// Positions holds file:line:column of the failure, and then of each include that led there.
	Positions []string
	Message   string
	// Cause is the error of a function, if one failed.
	Cause error
}

func (e *Error) Error() string {
	if len(e.Positions) == 0 {
		return e.Message
	}
	lines := slices.Clone(e.Positions)
	lines[0] += ": " + e.Message
	return strings.Join(lines, "\n  included from ")
}

func (e *Error) Unwrap() error { return e.Cause }

// Refusal is the cause where a chart has called fail, or required a value that it lacks.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return strings.TrimSpace(r.Message) }

// TplError is the cause where tpl was given text that does not parse.
type TplError struct {
	// Text may be a secret, and is not in the message.
	Text string
}

func (*TplError) Error() string {
	return `is given to tpl but is not a valid template; write a literal {{ as {{ "{{" }}`
}

// executing takes apart a template.ExecError, which has its position and its expression only as text.
var executing = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + errorPrefix + `(:\d+:\d+): executing "(?:[^"\\]|\\.)*" at <(.*?)>: (.*)`)
})

// explain turns an error of text/template into an Error. dot is what the template was run on.
func (r *run) explain(err error, dot any) error {
	failure, isExec := err.(template.ExecError) //nolint:errorlint // Those that it wraps have been explained.
	parts := executing().FindStringSubmatch(err.Error())
	if !isExec || parts == nil {
		return &Error{Message: err.Error(), Cause: err}
	}
	position, expression, problem := parts[1], parts[2], parts[3]

	explained, isNested := errors.AsType[*Error](err)
	if !isNested {
		cause := errors.Unwrap(failure.Err)
		explained = &Error{Message: r.describe(expression, problem, cause, dot), Cause: cause}
	}
	// Text given to tpl is in no file.
	if file := r.definedIn[failure.Name]; file != "" && !slices.Contains(explained.Positions, file+position) {
		explained.Positions = append(explained.Positions, file+position)
	}
	return explained
}

func (r *run) describe(expression, problem string, cause error, dot any) string {
	var function string
	var want, got int
	key, isMissingKey := strings.CutPrefix(problem, "map has no entry for key ")
	switch {
	case errors.As(cause, new(*Refusal)), errors.As(cause, new(*TplError)), errors.As(cause, new(limit.Error)):
		return cause.Error()
	case cause != nil && errors.Is(cause, context.Cause(r.ctx)):
		return cause.Error()
	case isMissingKey:
		key, _ = strconv.Unquote(key)
		return fmt.Sprintf("%s: there is no key %q%s", expression, key, suggestKey(key, expression, dot))
	case scans(problem, "wrong number of args for %s want %d got %d", &function, &want, &got) && takesSite[strings.TrimSuffix(function, ":")]:
		return fmt.Sprintf("wrong number of args for %s want %d got %d", function, want-1, got-1) // Less the site.
	case strings.Contains(expression, addedText) || strings.Contains(expression, finiteHook) || strings.Contains(expression, keysHook) || strings.Contains(expression, askedHook):
		return problem
	}
	return fmt.Sprintf("at <%s>: %s", expression, problem)
}

func scans(text, format string, into ...any) bool {
	_, err := fmt.Sscanf(text, format, into...)
	return err == nil
}

// suggestKey names the keys that a missing one may have been meant for. The error does not tell which map
// lacked it, so that is looked for in dot, under the key that comes before it in the expression.
func suggestKey(key, expression string, dot any) string {
	before, _, _ := strings.Cut(expression, "."+key)
	parent := strings.TrimRight(before[strings.LastIndexByte(before, '.')+1:], ")")

	var underParent, everywhere []string
	var visit func(name string, value any, depth int)
	visit = func(name string, value any, depth int) {
		entries, _ := asMap(value)
		for nested, item := range entries {
			everywhere = append(everywhere, nested)
			if name == parent && parent != "" {
				underParent = append(underParent, nested)
			}
			if depth > 0 {
				visit(nested, item, depth-1)
			}
		}
	}
	const depthOfFacts = 4
	visit("", dot, depthOfFacts)
	if len(underParent) > 0 {
		slices.Sort(underParent)
		return "; " + words.Suggest(key, slices.Compact(underParent))
	}
	slices.Sort(everywhere)
	if closest := words.Closest(key, slices.DeleteFunc(everywhere, func(other string) bool { return other == key })); closest != "" {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

// inFile gives an error that has no position, such as one of a limit on output, the file at least.
func inFile(path string, err error) error {
	if failure, isOurs := errors.AsType[*Error](err); isOurs && len(failure.Positions) == 0 {
		failure.Positions = []string{path}
	}
	return err
}
