package render

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/testproperty"
)

// trees draws values with so few keys that they often override each other.
func trees(depth int, keys ...string) *rapid.Generator[map[string]any] {
	value := rapid.SampledFrom([]any{nil, true, false, 1.0, "text", []any{1.0}})
	if depth > 0 {
		nested := trees(depth-1, keys...).AsAny()
		value = rapid.OneOf(value, nested, nested)
	}
	return rapid.MapOfN(rapid.SampledFrom(keys), value, 0, 3)
}

func asJSON(t *rapid.T, value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestValuesCoalesceAsInHelm(t *testing.T) {
	log.SetOutput(io.Discard)
	testproperty.Check(t, func(r *rapid.T) {
		draw := func(name string, keys ...string) map[string]any {
			return trees(2, append(keys, "a", "b", "on")...).Draw(r, name)
		}
		root, user := draw("root", "c", "global"), draw("user", "global")
		root["sub"], user["sub"] = draw("root.sub", "global"), map[string]any{"deep": draw("user.sub.deep"), "a": draw("user.sub.a")}
		dir := writeChart(t, files{
			chartFile:                            chartYAML("demo") + "dependencies: [{name: sub, version: 1.0.0, condition: sub.a.on}, {name: sub, version: 1.0.0, alias: twin}]",
			valuesFile:                           asJSON(r, root),
			"user.json":                          asJSON(r, user),
			"templates/t.yaml":                   "values: {{ toJson .Values }}",
			"charts/sub/Chart.yaml":              chartYAML("sub"),
			"charts/sub/values.yaml":             asJSON(r, draw("sub", "c", "d", "global")),
			"charts/sub/charts/deep/Chart.yaml":  chartYAML("deep"),
			"charts/sub/charts/deep/values.yaml": asJSON(r, draw("deep", "c", "d", "global")),
		})
		want, helmErr := helmTemplate(dir, dir+"/user.json")
		out, err := ourTemplate(t, dir, dir+"/user.json")
		if err != nil || helmErr != nil {
			r.Fatalf("got error %v, and Helm %v", err, helmErr)
		}
		if diff := gocmp.Diff(want, printed(t, out)); diff != "" {
			r.Fatalf("differs from Helm (-helm +ours):\n%s", diff)
		}
	})
}

// schemas draws mostly the plain kind that can be trimmed, with now and then a rule or a mistake.
func schemas(depth int) *rapid.Generator[map[string]any] {
	return rapid.Custom(func(t *rapid.T) map[string]any {
		schema := map[string]any{"type": rapid.SampledFrom([]any{"object", "string", "array", "number", "boolean", "integer", "text"}).Draw(t, "type")}
		if depth > 0 {
			schema["type"], schema["properties"] = "object", rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), schemas(depth-1), 0, 2).Draw(t, "properties")
		}
		more := rapid.SampledFrom([][2]any{
			{"default", 1}, {"description", "text"}, {"items", map[string]any{}}, {"title", 1}, {"additionalProperties", false},
			{"unevaluatedProperties", false}, {"required", []any{"a"}}, {"$ref", "#/properties/a/properties/b"},
		}).Draw(t, "keyword")
		schema[more[0].(string)] = more[1]
		return schema
	})
}

func TestATrimmedSchemaJudgesAsTheWholeOne(t *testing.T) {
	accepts := func(schema, values any) bool {
		compiler := jsonschema.NewCompiler()
		must(t, compiler.AddResource(schemaURL, schema))
		compiled, err := compiler.Compile(schemaURL)
		return err == nil && compiled.Validate(values) == nil
	}
	testproperty.Check(t, func(r *rapid.T) {
		for range 20 {
			text, values := asJSON(r, schemas(2).Draw(r, "schema")), trees(1, "a", "b").Draw(r, "values")
			schema, err := jsonschema.UnmarshalJSON(bytes.NewBufferString(text))
			must(t, err)
			want := accepts(schema, values)
			if trimSchema(schema, values); accepts(schema, values) != want {
				r.Fatalf("%s takes %v: %t, and %v does not agree", text, values, want, schema)
			}
		}
	})
}
