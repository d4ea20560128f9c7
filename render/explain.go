package render

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/topoform/topoform/internal/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/instrument"
)

var (
	// Columns are left out, because hooks have moved them.
	executing = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^template: (.*?:\d+):\d+: executing "(?:[^"\\]|\\.)*" at <(.*?)>: `)
	})
	helmsOwn = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^(?:parse|execution) error at \((.*?:\d+)(?::\d+)?\): (.*)`)
	})
	hookName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(error calling|wrong number of args for) [A-Z]`)
	})
	secretPath = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)pass|pwd|secret|token|key|cred|auth|salt|dsn|ur[il]`)
	})
)

// templateError is a failure of the engine in the terms of the chart's own text.
type templateError struct {
	message string
	cause   error
	// drawn holds the generated values that the message could quote.
	drawn Generated
}

func (e *templateError) Error() string { return e.message }
func (e *templateError) Unwrap() error { return e.cause }

// explain puts the cause first, at its own file and line, and then the includes that led there.
func (r *engineRun) explain(err error) error {
	if match := helmsOwn().FindStringSubmatch(err.Error()); match != nil {
		return &templateError{match[1] + ": " + strings.TrimSpace(match[2]), err, r.trail.Ledger.Values}
	}
	if strings.Contains(err.Error(), "rendering template has a nested reference name") {
		return fmt.Errorf("%s: %w", r.trail.File(), errTooDeep)
	}
	var places []string
	var expression, problem string
	for call, rest := (template.ExecError{}), err; errors.As(rest, &call); rest = call.Err {
		if match := executing().FindStringSubmatch(call.Error()); match != nil {
			expression, problem = match[2], call.Error()[len(match[0]):]
			if place := match[1]; !strings.HasPrefix(place, "gotpl:") && !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	if len(places) == 0 {
		return err
	}

	if strings.HasPrefix(problem, "error calling tpl: cannot parse template") {
		// The parser quotes the text, and a password with {{ in it is the usual cause.
		problem = fmt.Sprintf(`%s is given to tpl but is not a valid template; write a literal {{ as {{ "{{" }}`, r.tplSource())
	} else if problem = hookName().ReplaceAllStringFunc(problem, strings.ToLower); !strings.Contains(expression, instrument.Variable) {
		problem = fmt.Sprintf("at <%s>: %s", expression, problem)
	}
	slices.Reverse(places)
	message := places[0] + ": " + strings.TrimPrefix(strings.TrimPrefix(problem, "error calling has: "), "error calling fail: ")
	for _, place := range places[1:] {
		message += "\n  included from " + place
	}
	return &templateError{message, err, r.trail.Ledger.Values}
}

// tplSource names the user's value whose text tpl failed on.
func (r *engineRun) tplSource() string {
	for path, value := range scalars(r.user) {
		if len(r.tplTexts) > 0 && value == r.tplTexts[len(r.tplTexts)-1] {
			return "the value of " + strings.Join(path, ".")
		}
	}
	return "some text"
}

// masker hides whatever an error could quote and is, or may be, a secret: values with a telling name,
// generated values, variables of the environment, and Secrets that were looked up.
func (r *renderer) masker(user map[string]any, generated Generated) *mask.Masker {
	secrets := generated.Secrets()
	for path, value := range scalars(user) {
		if text, isText := value.(string); isText && secretPath().MatchString(strings.Join(path, ".")) {
			secrets = append(secrets, text)
		}
	}
	if r.Values != nil {
		for name, value := range r.Values.env {
			if secretPath().MatchString(name) {
				secrets = append(secrets, value)
			}
		}
	}
	r.live.mutex.Lock()
	defer r.live.mutex.Unlock()
	var objects []*manifest.Object
	for _, content := range r.live.read {
		unwrapped, _ := manifest.Unwrap("", content)
		objects = append(objects, unwrapped...)
	}
	return mask.New(objects, secrets...)
}
