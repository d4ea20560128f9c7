package render

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/generated"
	"github.com/topoform/topoform/render/internal/limit"
	"github.com/topoform/topoform/render/internal/tree"
)

// KubeVersionError is returned for a Kubernetes version that is outside the range in a chart's kubeVersion.
type KubeVersionError struct{ Chart, Wanted, Actual string }

func (e *KubeVersionError) Error() string {
	return fmt.Sprintf("chart %s needs Kubernetes %s, not %s", e.Chart, e.Wanted, e.Actual)
}

// chartError is a failure of the chart with its values, and not of what follows templating.
type chartError struct {
	cause error
	// message is masked on demand: probes fail too, and nobody reads why.
	message func() string
}

func (e *chartError) Error() string { return e.message() }
func (e *chartError) Unwrap() error { return e.cause }

// masked completes the error of a pass, and hides what it may quote.
func (p *pass) masked(err error) error {
	// A limit's error quotes nothing, and a runaway chart may have drawn a great deal to mask.
	if errors.As(err, new(limit.Error)) {
		return &chartError{err, err.Error}
	}
	if failure, isTemplates := errors.AsType[*engine.Error](err); isTemplates {
		if invalid, isTpl := failure.Cause.(*engine.TplError); isTpl { //nolint:errorlint // Cause is the function's own error.
			failure.Message = p.describeText(invalid.Text) + " " + invalid.Error()
		}
		if refusal, isRefusal := errors.AsType[*engine.FailError](err); isRefusal && len(failure.Positions) > 0 {
			err = &generated.Demand{Err: err, Message: refusal.Message, Paths: p.emptyValuesIn(refusal.Message, failure.Positions[len(failure.Positions)-1])}
		}
	}
	return &chartError{err, sync.OnceValue(func() string { return p.masker().Text(err.Error()) })}
}

// hiding masks secrets in an error that may quote any part of what was rendered.
func hiding(secrets []string, err error) error {
	if len(secrets) == 0 {
		return err
	}
	return mask.New(nil, secrets...).Error(err)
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

// masker hides whatever an error could quote and is, or may be, a secret: the credentials among the user's values
// and the chart's, what was decrypted, generated values, what was read from environment variables, and Secrets that were looked up.
func (p *pass) masker() *mask.Masker {
	return mask.New(p.live.all(), slices.Concat(
		mask.Credentials(p.userValues), defaultCredentials(p.coalesced.Chart),
		p.Generated.Secrets(), p.scenario.Generator.Secrets(), p.secrets, p.variables, mask.Credentials(p.environmentValues),
	)...)
}

// defaultCredentials reads each chart's own values, since templates may have changed the coalesced ones.
// root may be nil.
func defaultCredentials(root *chart.Chart) []string {
	if root == nil {
		return nil
	}
	var found []string
	var vocabulary strings.Builder
	for charts := []*chart.Chart{root}; len(charts) > 0; charts = append(charts[1:], charts[0].Dependencies()...) {
		found = append(found, mask.Credentials(charts[0].Values)...)
		vocabulary.Write(charts[0].Schema)
		for _, template := range charts[0].Templates {
			fmt.Fprintf(&vocabulary, "%s/%s\n%s\n", charts[0].ChartFullPath(), template.Name, template.Data)
		}
	}
	// A default such as passwordKey: password is one of the chart's own words, which its messages need.
	return slices.DeleteFunc(found, func(text string) bool {
		return mask.IsLowerCaseName(text) && strings.Contains(vocabulary.String(), text)
	})
}
