// Package advice adds the user's next step to errors and events. The packages that return them cannot do so, because the
// step depends on the caller: the CLI has to name a flag, and the operator a key of the release file.
//
// Use [Flags] or [Keys]. To give advice for another typed error, add a case to adviceFor.
package advice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/remote"
)

// Style is how the user gives options.
type Style int

const (
	// Flags names command-line flags, for the CLI.
	Flags Style = iota
	// Keys names keys of the release file, for the operator.
	Keys
)

func (s Style) choose(flag, key string) string {
	if s == Flags {
		return flag
	}
	return key
}

// Consent says how to give the consent that an operation needs, such as "pass --adopt to take it over".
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

// Event returns the event as a line, followed by how to give consent if the event needs any.
func (s Style) Event(event apply.Event) string {
	if event.Needs == (apply.Consent{}) {
		return event.String()
	}
	return event.String() + "; " + s.Consent(event.Needs)
}

// Error returns the error's message with advice added. An error that joins several failures gets the advice for each one
// right after that failure's own text.
func (s Style) Error(err error) string {
	text := err.Error()
	var advised strings.Builder
	var unplaced []string
	written := 0
	for _, part := range flatten(err) {
		advice := s.adviceFor(part)
		if advice == "" {
			continue
		}
		// A wrapping error comes after the errors inside it, so its text may start before the part already written.
		from := max(0, written-len(part.Error())+1)
		if i := strings.Index(text[from:], part.Error()); i >= 0 {
			end := from + i + len(part.Error())
			advised.WriteString(text[written:end] + advice)
			written = end
		} else { // A secret in this part's text was masked, so it cannot be found. Its advice goes at the end.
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

// adviceFor returns the text to append to one error. It ignores the errors that this one wraps.
func (s Style) adviceFor(err error) string {
	switch err := err.(type) { //nolint:errorlint // The caller has already unwrapped it.
	case *apply.ConsentError:
		return ": " + s.Consent(err.Needs)
	case *apply.UnhealthyError:
		if err.PendingHooks != "" && errors.Is(err, context.DeadlineExceeded) {
			return " If these objects need them, " + s.choose("leave out --wait, or pass --wait=false", "leave out wait, or set it to false") + "."
		}
	case release.TimeoutError:
		return " (see " + s.choose("--timeout", "timeout") + ")"
	case *render.OtherHelmError:
		return fmt.Sprintf(s.choose(". To use those, give --helm %[1]d, or the key helm: %[1]d", ". To use those, set helm: %d"), err.Works)
	case *render.KubeVersionError:
		return s.choose("; to render for another version, give --kube-version", "")
	case *render.VariableNotAllowedError: // The operator takes this flag and the next one too.
		return "; to let it, give --allow-env " + err.Name
	case *render.SOPSNotAllowedError:
		return "; to let a bundle run it, give --allow-sops"
	case *remote.MismatchError:
		return "; if you trust the new one, run `topoform lock --update`"
	case *remote.AccessError:
		return accessAdvice(err.Needs)
	}
	is := func(sentinel error) bool { return len(flatten(err)) == 1 && errors.Is(err, sentinel) }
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

// accessAdvice names flags in both styles, since the operator takes them for its bundle too.
func accessAdvice(needs remote.Setting) string {
	switch needs {
	case remote.Credentials:
		return ", or give --username and --password"
	case remote.CAFile:
		return "; give the server's CA as --ca-file"
	case remote.PlainHTTP:
		return "; for a registry without TLS, give --plain-http"
	case remote.RepoURL:
		return ", or give its URL as --repo"
	default:
		return ""
	}
}

// flatten lists an error and every error that it wraps, in the order in which their messages end: the innermost first.
func flatten(err error) []error {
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
		all = slices.Concat(all, flatten(inner))
	}
	return append(all, err)
}
