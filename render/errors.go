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

// chartError is a failure in the chart's values or templates, as opposed to a later step such as the post-renderer.
type chartError struct {
	cause error
	// message is computed lazily. Masking is slow, and the errors of probes are never shown.
	message func() string
}

func (e *chartError) Error() string { return e.message() }
func (e *chartError) Unwrap() error { return e.cause }

// maskError adds details to the error of a pass, and hides the secrets that it may quote.
func (p *pass) maskError(err error) error {
	// A limit's error quotes nothing, and a runaway chart may have generated too many values to mask.
	if errors.As(err, new(limit.Error)) {
		return &chartError{err, err.Error}
	}
	err = p.withTemplateDetails(err)
	return &chartError{err, sync.OnceValue(func() string { return p.masker().Text(err.Error()) })}
}

// withTemplateDetails adds what the engine cannot know: which value was given to tpl, or which values a fail asks for.
func (p *pass) withTemplateDetails(err error) error {
	failure, isTemplateError := errors.AsType[*engine.Error](err)
	if !isTemplateError {
		return err
	}
	if invalid, isTpl := failure.Cause.(*engine.TplError); isTpl { //nolint:errorlint // Cause is the function's own error.
		failure.Message = p.describeText(invalid.Text) + " " + invalid.Error()
	}
	if failed, isFail := errors.AsType[*engine.FailError](err); isFail && len(failure.Positions) > 0 {
		outermost := failure.Positions[len(failure.Positions)-1]
		return &generated.Demand{Err: err, Message: failed.Message, Paths: p.emptyValuesIn(failed.Message, outermost)}
	}
	return err
}

// maskSecrets hides secrets in an error that may quote any part of the rendered output.
func maskSecrets(secrets []string, err error) error {
	if len(secrets) == 0 {
		return err
	}
	return mask.New(nil, secrets...).Error(err)
}

// describeText names the user's value that equals text, so that an error need not quote the text.
func (p *pass) describeText(text string) string {
	for path, value := range tree.Scalars(p.userValues) {
		if value == text {
			return "the value of " + strings.Join(path, ".")
		}
	}
	return "some text"
}

var valuePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z_][\w-]*(\.[\w-]+)*`) })

// emptyValuesIn lists the paths of the empty values that a message mentions. A path in the message may start at the top
// of the values, or at the subchart that the template belongs to.
func (p *pass) emptyValuesIn(message, template string) [][]string {
	chartPath, _, _ := strings.Cut(template, "/templates/")
	subchart := strings.Split(chartPath, "/charts/")[1:]
	var paths [][]string
	for _, word := range valuePath().FindAllString(message, -1) {
		keys := strings.Split(strings.TrimPrefix(word, "Values."), ".")
		for _, path := range [][]string{slices.Concat(subchart, keys), keys} {
			isListed := slices.ContainsFunc(paths, func(other []string) bool { return slices.Equal(path, other) })
			if !isListed && isEmpty(p.coalesced.Values, path, len(keys) > 1) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// isEmpty reports whether the value at path is null or "". With mayBeMissing, a key that its map lacks is empty too,
// since Helm 4 drops keys whose default is null.
func isEmpty(values map[string]any, path []string, mayBeMissing bool) bool {
	for _, key := range path[:len(path)-1] {
		values, _ = values[key].(map[string]any)
	}
	value, exists := values[path[len(path)-1]]
	return (value == nil || value == "") && (exists || mayBeMissing && values != nil)
}

// masker hides everything that an error could quote and that may be a secret: credentials among the user's and the
// chart's values, decrypted values, generated values, environment variables, and Secrets that were looked up.
func (p *pass) masker() *mask.Masker {
	return mask.New(p.live.all(), slices.Concat(
		mask.Credentials(p.userValues), defaultCredentials(p.coalesced.Chart),
		p.Generated.Secrets(), p.scenario.Generator.Secrets(), p.secrets, p.variables, mask.Credentials(p.environmentValues),
	)...)
}

// defaultCredentials lists the credentials among the charts' defaults. It does not use the coalesced values, since
// templates may have changed those. root may be nil.
func defaultCredentials(root *chart.Chart) []string {
	if root == nil {
		return nil
	}
	var found []string
	var vocabulary strings.Builder
	for queue := []*chart.Chart{root}; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		queue = append(queue, c.Dependencies()...)
		found = append(found, mask.Credentials(c.Values)...)
		vocabulary.Write(c.Schema)
		for _, template := range c.Templates {
			fmt.Fprintf(&vocabulary, "%s/%s\n%s\n", c.ChartFullPath(), template.Name, template.Data)
		}
	}
	// A default such as `passwordKey: password` is an ordinary word that the chart also uses. Masking it would garble
	// the chart's own messages.
	return slices.DeleteFunc(found, func(text string) bool {
		return mask.IsLowerCaseName(text) && strings.Contains(vocabulary.String(), text)
	})
}
