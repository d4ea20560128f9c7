package release

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/topology"
)

func releaseSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSchemaHasTheKeysAndTypesOfFile(t *testing.T) {
	var compare func(path string, schema *jsonschema.Schema, goType reflect.Type)
	compare = func(path string, schema *jsonschema.Schema, goType reflect.Type) {
		if len(schema.AllOf) > 0 {
			schema = schema.AllOf[0]
		}
		for schema.Ref != nil {
			schema = schema.Ref
		}
		if goType == reflect.TypeFor[text.Partial[releaseEntry]]() {
			goType = reflect.TypeFor[releaseEntry]()
		}
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		want := map[reflect.Kind]string{
			reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array",
			reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
		}[goType.Kind()]
		if goType == reflect.TypeFor[time.Duration]() || goType == reflect.TypeFor[Layer]() {
			want = "string"
		}
		if schema.Enum == nil && !slices.Contains(schema.Types.ToStrings(), want) {
			t.Fatalf("%s is %s in the schema, want %s", path, schema.Types, want)
		}

		if want == "array" {
			compare(path+"[]", schema.Items.(*jsonschema.Schema), goType.Elem())
		} else if goType == reflect.TypeFor[map[string]Environment]() {
			compare(path+".*", schema.AdditionalProperties.(*jsonschema.Schema), goType.Elem())
		} else if want == "object" && goType.Kind() == reflect.Struct {
			fields := text.Fields(goType)
			if diff := cmp.Diff(slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(schema.Properties))); diff != "" {
				t.Fatalf("keys of %s (-Go +schema):\n%s", path, diff)
			}
			for key, field := range fields {
				compare(path+"."+key, schema.Properties[key], field.Type)
			}
		}
	}
	schema := releaseSchema(t)
	compare("file", schema, reflect.TypeFor[document]())

	if schema.ID != SchemaURL {
		t.Errorf("$id is %s, want %s", schema.ID, SchemaURL)
	}
	for _, profile := range topology.Profiles() {
		if !slices.Contains(schema.Properties["topology"].Ref.Examples, any(profile)) {
			t.Errorf("the schema does not offer the profile %s", profile)
		}
	}
}

func TestSchemaAgreesWithLoadFile(t *testing.T) {
	full, err := os.ReadFile("testdata/every-key.yaml")
	if err != nil {
		t.Fatal(err)
	}
	schema := releaseSchema(t)
	for content, valid := range map[string]bool{
		string(full):                                     true,
		"releases: [{name: a, chart: b}]":                true,
		"releases: [{name: a, chart: b, helm: 5}]":       false,
		"{helm: 5, releases: [{name: a, chart: b}]}":     false,
		"releases: [{name: a, chart: b, noWait: [Job]}]": false,
		"releases: [{name: a, chart: b, healthCheckExprs: [{apiVersion: a/v1, kind: B}]}]":          false,
		"releases: [{name: a, chart: b, healthCheckExprs: [{apiVersion: a, kind: B, current: x}]}]": false,
		"{environments: {a: {values: {b: c}}}, releases: [{name: a, chart: b, only: [a]}]}":         true,
		"{environments: {a: }, releases: [{name: a, environments: {a: {chart: b}}}]}":               true,
		"{environments: {a: }, releases: [{name: a, chart: b, environments: {a: {name: c}}}]}":      false,
		"{environments: {a: }, releases: [{name: a, chart: b, environments: {a: {only: [a]}}}]}":    false,
		"{environments: {a/b: }, releases: [{name: a, chart: b}]}":                                  false,
		"{environments: {a: {fact: b}}, releases: [{name: a, chart: b}]}":                           false,
		"{defaults: {chart: b}, releases: [{name: a, labels: {tier: 1}}]}":                          true,
		"{defaults: {name: b}, releases: [{name: a, chart: b}]}":                                    false,
		"releases: []":                                                         false,
		"releases: [{name: a}]":                                                false,
		"releases: [{name: A, chart: b}]":                                      false,
		"releases: [{name: a, chart: b, timeout: 300}]":                        false,
		"releases: [{name: a, chart: b, regenerate: [Secret/a]}]":              false,
		"releases: [{name: a, chart: b, recreate: [Job]}]":                     false,
		"releases: [{name: a, chart: b, values: [[]]}]":                        false,
		"releases: [{name: a, chart: b, fit: [{target: A/b, with: [other]}]}]": false,
		"releases: [{name: a, chart: b, ignore: [{target: A/b, paths: [x]}]}]": false,
	} {
		var document any
		if err := yaml.Unmarshal([]byte(content), &document); err != nil {
			t.Fatal(err)
		}
		_, loadErr := LoadFile(writeReleaseFile(t, content))
		if schemaErr := schema.Validate(document); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%s\nwant valid=%t; the schema says %v, and LoadFile %v", content, valid, schemaErr, loadErr)
		}
	}
}
