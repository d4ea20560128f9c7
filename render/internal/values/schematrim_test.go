package values

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/testing/testproperty"
)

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
		if err := compiler.AddResource(schemaURL, schema); err != nil {
			t.Fatal(err)
		}
		compiled, err := compiler.Compile(schemaURL)
		return err == nil && compiled.Validate(values) == nil
	}
	testproperty.Check(t, func(r *rapid.T) {
		for range 20 {
			text, _ := json.Marshal(schemas(2).Draw(r, "schema"))
			values := testproperty.Trees(1, "a", "b").Draw(r, "values")
			schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
			if err != nil {
				r.Fatal(err)
			}
			want := accepts(schema, values)
			trimSchema(schema, values)
			if accepts(schema, values) != want {
				r.Fatalf("%s takes %v: %t, and %v does not agree", text, values, want, schema)
			}
		}
	})
}
