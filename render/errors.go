package render

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/topoform/topoform/internal/mask"
	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/generated"
	"github.com/topoform/topoform/render/internal/limit"
	"github.com/topoform/topoform/render/internal/tree"
)

// chartError is a failure of the chart with its values, and not of what follows templating.
type chartError struct{ error }

func (e chartError) Unwrap() error { return e.error }

// masked completes the error of a pass, and hides what a template's may quote.
func (p *pass) masked(err error) error {
	failure, isTemplates := errors.AsType[*engine.Error](err)
	// A limit's error quotes nothing, and a runaway chart may have drawn a great deal to mask.
	if !isTemplates || errors.As(err, new(limit.Error)) {
		return chartError{err}
	}
	if invalid, isTpl := failure.Cause.(*engine.TplError); isTpl { //nolint:errorlint // Cause is the function's own error.
		failure.Message = p.describeText(invalid.Text) + " " + invalid.Error()
	}
	masked := p.masker().Error(err)
	if refusal, isRefusal := errors.AsType[*engine.Refusal](err); isRefusal && len(failure.Positions) > 0 {
		masked = &generated.Demand{Err: masked, Message: refusal.Message, Paths: p.emptyValuesIn(refusal.Message, failure.Positions[len(failure.Positions)-1])}
	}
	return chartError{masked}
}

// describeText names the user's value that has a text, in place of quoting it.
func (p *pass) describeText(text string) string {
	for path, value := range tree.Scalars(p.userValues) {
		if value == text {
			return "the value of " + strings.Join(path, ".")
		}
	}
	return "some text"
}

var valuePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z_][\w-]*(\.[\w-]+)*`) })

// emptyValuesIn lists the values that a message names and that are empty. Its template may give their paths
// from the top, or from its own subchart.
func (p *pass) emptyValuesIn(message, template string) [][]string {
	chartPath, _, _ := strings.Cut(template, "/templates/")
	subchart := strings.Split(chartPath, "/charts/")[1:]
	var paths [][]string
	for _, word := range valuePath().FindAllString(message, -1) {
		keys := strings.Split(strings.TrimPrefix(word, "Values."), ".")
		for _, path := range [][]string{slices.Concat(subchart, keys), keys} {
			if isEmpty(p.coalesced.Values, path, len(keys) > 1) && !slices.ContainsFunc(paths, func(other []string) bool { return slices.Equal(path, other) }) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// isEmpty can be true of a key that is missing from its map, as one with a null default is under Helm 4.
func isEmpty(values map[string]any, path []string, mayBeMissing bool) bool {
	for _, key := range path[:len(path)-1] {
		values, _ = values[key].(map[string]any)
	}
	value, exists := values[path[len(path)-1]]
	return (value == nil || value == "") && (exists || mayBeMissing && values != nil)
}

var secretPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)pass|pwd|secret|token|key|cred|auth|salt|dsn|ur[il]`)
})

// masker hides whatever an error could quote and is, or may be, a secret: values with a telling name,
// generated values, variables of the environment, and Secrets that were looked up.
func (p *pass) masker() *mask.Masker {
	secrets := slices.Concat(p.Generated.Secrets(), p.scenario.Generator.Secrets())
	for path, value := range tree.Scalars(p.userValues) {
		if text, isText := value.(string); isText && secretPath().MatchString(strings.Join(path, ".")) {
			secrets = append(secrets, text)
		}
	}
	if user := p.Values.given(); user != nil {
		for name, value := range user.Env {
			if secretPath().MatchString(name) {
				secrets = append(secrets, value)
			}
		}
	}
	return mask.New(p.live.all(), secrets...)
}
