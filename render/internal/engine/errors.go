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
	// Positions holds the file:line:column of the failure, and then that of each include which led there.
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

// FailError is the Cause when a template has called fail, or has called required with an empty value.
type FailError struct{ Message string }

func (e *FailError) Error() string { return strings.TrimSpace(e.Message) }

// TplError is the Cause when tpl is given text that does not parse.
type TplError struct {
	// Text may be a secret, and is not in the message.
	Text string
}

func (*TplError) Error() string {
	return `is given to tpl but is not a valid template; write a literal {{ as {{ "{{" }}`
}

// execErrorPattern parses the message of a template.ExecError, which has no fields for its position and expression.
var execErrorPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + errorPrefix + `(:\d+:\d+): executing "(?:[^"\\]|\\.)*" at <(.*?)>: (.*)`)
})

// convertError turns an error of text/template into an [Error]. dot is what the template was run on.
func (r *run) convertError(err error, dot any) error {
	failure, isExec := err.(template.ExecError) //nolint:errorlint // Any ExecError that it wraps has already been converted.
	parts := execErrorPattern().FindStringSubmatch(err.Error())
	if !isExec || parts == nil {
		return &Error{Message: err.Error(), Cause: err}
	}
	position, expression, problem := parts[1], parts[2], parts[3]

	explained, isNested := errors.AsType[*Error](err)
	if !isNested {
		cause := errors.Unwrap(failure.Err)
		explained = &Error{Message: r.describeError(expression, problem, cause, dot), Cause: cause}
	}
	// Text that was given to tpl has no file, and so no position.
	if file := r.definedIn[failure.Name]; file != "" && !slices.Contains(explained.Positions, file+position) {
		explained.Positions = append(explained.Positions, file+position)
	}
	return explained
}

func (r *run) describeError(expression, problem string, cause error, dot any) string {
	var function string
	var want, got int
	_, scanErr := fmt.Sscanf(problem, "wrong number of args for %s want %d got %d", &function, &want, &got)
	isWrongCount := scanErr == nil
	key, isMissingKey := strings.CutPrefix(problem, "map has no entry for key ")
	switch {
	case errors.As(cause, new(*FailError)), errors.As(cause, new(*TplError)), errors.As(cause, new(limit.Error)):
		return cause.Error()
	case cause != nil && errors.Is(cause, context.Cause(r.ctx)):
		return cause.Error()
	case isMissingKey:
		key, _ = strconv.Unquote(key)
		return fmt.Sprintf("%s: there is no key %q%s", expression, key, suggestKey(key, expression, dot))
	case isWrongCount && takesSite[strings.TrimSuffix(function, ":")]:
		return fmt.Sprintf("wrong number of args for %s want %d got %d", function, want-1, got-1) // The hidden Site argument does not count.
	case hasInsertedNodes(expression):
		return problem
	}
	return fmt.Sprintf("at <%s>: %s", expression, problem)
}

// hasInsertedNodes reports whether an expression differs from what the user wrote, and so would confuse in an error.
func hasInsertedNodes(expression string) bool {
	marks := []string{addedNodeMark, inspectHook, missingKeysHook, askedHook}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(expression, mark) })
}

// suggestKey names the keys that may have been meant instead of a missing one. text/template does not say which map
// lacked the key, so this searches dot for a map under the preceding key of the expression.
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

// withFilePosition adds the file to an error that has no position, such as the one for too much output.
func withFilePosition(path string, err error) error {
	if failure, isOurs := errors.AsType[*Error](err); isOurs && len(failure.Positions) == 0 {
		failure.Positions = []string{path}
	}
	return err
}
