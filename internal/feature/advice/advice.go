// Package advice adds to the packages' errors and events what a user can do about them. The packages cannot, since
// that is a flag on the command line, and a key of the release file for the operator.
package advice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/release"
)

// Style is how the user gives options.
type Style int

// The styles.
const (
	Flags Style = iota
	Keys
)

func (s Style) choose(flag, key string) string {
	if s == Flags {
		return flag
	}
	return key
}

// Consent says how to give it.
func (s Style) Consent(needed apply.Consent) string {
	naming := func(flag, key string) string {
		return s.choose(fmt.Sprintf("pass --%s %s", flag, needed.Object), fmt.Sprintf("list %s under %s", needed.Object, key))
	}
	switch needed.Permission {
	case apply.ToAdopt:
		return s.choose("pass --adopt", "set adopt") + " to take it over"
	case apply.ToDelete:
		return naming("allow-delete", "allowDelete") + " to delete it"
	case apply.ToLoseFields:
		return naming("allow-delete", "allowDelete") + " to lose it"
	case apply.ToRecreate:
		return naming("recreate", "recreate") + " to delete the object and create it anew"
	case apply.ToDeleteFirst:
		return naming("recreate", "recreate") + " to delete it first"
	default:
		return ""
	}
}

// Event returns the event as a line.
func (s Style) Event(event apply.Event) string {
	if event.Needs == (apply.Consent{}) {
		return event.String()
	}
	return event.String() + "; " + s.Consent(event.Needs)
}

// Error returns the error's message, with advice after each part of it that has any.
func (s Style) Error(err error) string {
	text := err.Error()
	var advised strings.Builder
	var unplaced []string
	written := 0
	for _, part := range parts(err) {
		advice := s.adviceOn(part)
		if advice == "" {
			continue
		}
		// A part ends after those inside it, so it may begin before what is written.
		from := max(0, written-len(part.Error())+1)
		if i := strings.Index(text[from:], part.Error()); i >= 0 {
			end := from + i + len(part.Error())
			advised.WriteString(text[written:end] + advice)
			written = end
		} else { // It has been masked.
			unplaced = append(unplaced, strings.TrimLeft(advice, ": "))
		}
	}
	return strings.Join(append([]string{advised.String() + text[written:]}, unplaced...), "\n")
}

// Advised returns err with the message that [Style.Error] gives.
func (s Style) Advised(err error) error {
	return advisedError{s.Error(err), err}
}

type advisedError struct {
	message string
	cause   error
}

func (e advisedError) Error() string { return e.message }
func (e advisedError) Unwrap() error { return e.cause }

// adviceOn looks at one error alone, and not at what it wraps.
func (s Style) adviceOn(err error) string {
	switch err := err.(type) { //nolint:errorlint // parts has unwrapped it.
	case *apply.ConsentError:
		return ": " + s.Consent(err.Needs)
	case *apply.UnhealthyError:
		if err.PendingHooks != "" && errors.Is(err, context.DeadlineExceeded) {
			return " If these objects need them, " + s.choose("leave out --wait, or pass --wait=false", "leave out wait, or set it to false") + "."
		}
	case release.TimeoutError:
		return " (see " + s.choose("--timeout", "timeout") + ")"
	}
	is := func(sentinel error) bool { return len(parts(err)) == 1 && errors.Is(err, sentinel) }
	switch {
	case is(apply.ErrEmptyRender):
		return ": check its values, or use topoform delete"
	case is(release.ErrNoNamespace):
		return ": " + s.choose("pass --create-namespace, or set createNamespace", "set createNamespace")
	case is(release.ErrHooksUnreadable):
		return " (pass --no-hooks to delete it without them)"
	}
	return ""
}

// parts lists an error and all that it wraps, in the order in which their messages end.
func parts(err error) []error {
	var wrapped []error
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case nil:
		return nil
	case interface{ Unwrap() []error }:
		wrapped = err.Unwrap()
	case interface{ Unwrap() error }:
		wrapped = []error{err.Unwrap()}
	}
	var all []error
	for _, inner := range wrapped {
		all = slices.Concat(all, parts(inner))
	}
	return append(all, err)
}
