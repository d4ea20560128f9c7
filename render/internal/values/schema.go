package values

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/render/internal/limit"
	"github.com/topoform/topoform/render/internal/tree"
)

const schemaURL = "file:///values.schema.json"

// validation is the check of one chart's values against its schema.
type validation struct {
	chart  string
	schema []byte
	// prefix is the path of the chart's values within the user's.
	prefix   []string
	values   any
	options  SchemaOptions
	problems []string
}

// SchemaOptions adjust validation for a render without decryption keys, or from a bundle.
type SchemaOptions struct {
	// Redacted accepts the placeholders that stand for encrypted values, whatever the schema says.
	Redacted bool
	// NoServers refuses a $ref to a URL.
	NoServers bool
	// Cache belongs to the chart.
	Cache *SchemaCache
}

// SchemaCache keeps a chart's compiled schemas for later renders. The zero value is ready, and safe for concurrent use.
type SchemaCache struct{ byText sync.Map }

// Validate starts to check values against the schema of each chart, in the background, and returns a function that
// waits for the result. It works on a copy, so templates can run meanwhile.
//
// Helm's own validation is not used, because it lets a schema read any file, and quotes the values that it refuses.
func Validate(ctx context.Context, root *chart.Chart, values map[string]any, options SchemaOptions) (wait func() error) {
	validations := findSchemas(root, values, nil)
	if len(validations) == 0 {
		return func() error { return nil }
	}
	for _, v := range validations {
		v.options = options
	}
	result := make(chan error, 1)
	go func() {
		err := parallel.Each(validations, (*validation).run)
		var problems []string
		for _, v := range validations {
			problems = append(problems, v.problems...)
		}
		if err == nil && len(problems) > 0 {
			slices.Sort(problems)
			err = fmt.Errorf("the values do not fit the schema of chart %s:\n  %s", root.Name(), strings.Join(slices.Compact(problems), "\n  "))
		}
		result <- err
	}()
	return func() error {
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(limit.RenderTime):
			return fmt.Errorf("values.schema.json: %w", limit.ErrRenderTime)
		}
	}
}

func findSchemas(c *chart.Chart, values map[string]any, prefix []string) []*validation {
	var validations []*validation
	if c.Schema != nil {
		validations = append(validations, &validation{chart: c.ChartFullPath(), schema: c.Schema, prefix: prefix, values: tree.Copy(values)})
	}
	for _, subchart := range c.Dependencies() {
		if nested, isMap := values[subchart.Name()].(map[string]any); isMap {
			validations = append(validations, findSchemas(subchart, nested, append(slices.Clip(prefix), subchart.Name()))...)
		}
	}
	return validations
}

func (v *validation) run() (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it cannot be used to check values")
		}
		if err != nil {
			err = fmt.Errorf("%s/values.schema.json: %w", v.chart, err)
		}
	}()
	schema, err := v.compile()
	if err != nil {
		return err
	}
	var refused *jsonschema.ValidationError
	if err := schema.Validate(v.values); !errors.As(err, &refused) {
		return err
	}
	v.report(refused)
	return nil
}

// compile returns the schema, trimmed for these values.
func (v *validation) compile() (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(v.schema))
	if err != nil {
		return nil, err
	}
	isReusable := trimSchema(document, v.values)
	key := string(v.schema)
	if cached, found := v.options.Cache.byText.Load(key); found && isReusable {
		return cached.(*jsonschema.Schema), nil
	}

	loader := &schemaLoader{noServers: v.options.NoServers}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(loader)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(schemaURL)
	// What a server has sent may change, so it is fetched again for each render.
	if err == nil && isReusable && !loader.hasFetched {
		v.options.Cache.byText.Store(key, schema)
	}
	return schema, err
}

// report adds a problem for each innermost cause. The library's messages for patterns and formats quote the value, so
// those are replaced.
func (v *validation) report(refused *jsonschema.ValidationError) {
	for _, cause := range refused.Causes {
		v.report(cause)
	}
	isPlaceholder := v.options.Redacted && sops.IsPlaceholder(tree.At(v.values, refused.InstanceLocation))
	if len(refused.Causes) > 0 || isPlaceholder {
		return
	}
	var problem string
	switch rule := refused.ErrorKind.(type) {
	case *kind.Pattern:
		problem = fmt.Sprintf("does not match the pattern %q", rule.Want)
	case *kind.Format:
		problem = "is not a valid " + rule.Want
	default:
		problem = rule.LocalizedString(message.NewPrinter(language.English))
	}
	if path := slices.Concat(v.prefix, refused.InstanceLocation); len(path) > 0 {
		problem = strings.Join(path, ".") + ": " + problem
	}
	v.problems = append(v.problems, problem)
}

// schemaLoader follows a $ref as Helm does, but never to a file.
type schemaLoader struct{ noServers, hasFetched bool }

func (l *schemaLoader) Load(url string) (any, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "http", "https":
		if l.noServers {
			return nil, errors.New("a bundle reaches no server; move what the schema needs into its own $defs, or set skipSchemaValidation")
		}
		l.hasFetched = true
		return (*chartutil.HTTPURLLoader)(&http.Client{Timeout: 15 * time.Second}).Load(url)
	case "urn":
		return true, nil
	}
	return nil, errors.New("a schema cannot refer to a file; move what it needs into its own $defs")
}
