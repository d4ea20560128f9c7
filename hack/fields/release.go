package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/kube/kubeapi"
)

// release holds the API schemas and the feature gates of one minor release of Kubernetes.
type release struct {
	minor int
	// schemas is keyed by the OpenAPI name of a type. comments is keyed by that name and then by the field.
	schemas  map[string]*schema
	comments map[string]map[string]string
	// kinds gives the OpenAPI name of each group/version/Kind that can be applied.
	kinds map[string]string
	// gates has the default of each feature gate that can be switched.
	gates map[string]bool
}

// schema is the subset of OpenAPI that Kubernetes' built-in types use.
type schema struct {
	Ref                  string `json:"$ref"`
	Type, Format         string
	Description          string
	Enum                 []any
	Required             []string
	AllOf                []*schema
	Items                *schema
	AdditionalProperties *schema
	Properties           map[string]*schema
}

// stableAPI matches the path of an API's OpenAPI document, with any separator.
var stableAPI = regexp.MustCompile(`[/_]v\d+(_openapi\.json)?$`)

func newRelease(version string) (*release, error) {
	r := &release{
		minor: kubeapi.Minor(version), schemas: map[string]*schema{}, comments: map[string]map[string]string{},
		kinds: map[string]string{}, gates: map[string]bool{},
	}
	return r, r.readComments("k8s.io/api@v0" + strings.TrimPrefix(version, "1"))
}

func (r *release) addOpenAPI(data []byte) error {
	var document struct {
		Components struct{ Schemas map[string]*schema }
		Paths      map[string]struct {
			Put struct {
				Kind        struct{ Group, Version, Kind string } `json:"x-kubernetes-group-version-kind"`
				RequestBody struct {
					Content map[string]struct{ Schema schema }
				}
			}
		}
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return err
	}
	maps.Copy(r.schemas, document.Components.Schemas)
	for url, item := range document.Paths {
		if kind := item.Put.Kind; kind.Kind != "" && strings.HasSuffix(url, "/{name}") {
			r.kinds[path.Join(kind.Group, kind.Version, kind.Kind)] = path.Base(item.Put.RequestBody.Content["*/*"].Schema.Ref)
		}
	}
	return nil
}

// readComments reads the Go types, since OpenAPI leaves out their +featureGate markers.
func (r *release) readComments(module string) error {
	dir, err := download(module)
	if err != nil {
		return err
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*", "v?", "types*.go"))
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments)
		if err != nil {
			return err
		}
		structs := map[string]*ast.StructType{}
		for node := range ast.Preorder(parsed) {
			if spec, isType := node.(*ast.TypeSpec); isType {
				structs[spec.Name.Name], _ = spec.Type.(*ast.StructType)
			}
		}
		pkg := strings.ReplaceAll(strings.TrimPrefix(filepath.Dir(file), dir), string(filepath.Separator), ".")
		for name := range structs {
			r.comments["io.k8s.api"+pkg+"."+name] = fieldComments(structs, name)
		}
	}
	return nil
}

func fieldComments(structs map[string]*ast.StructType, name string) map[string]string {
	comments := map[string]string{}
	if structs[name] == nil {
		return comments
	}
	for _, field := range structs[name].Fields.List {
		if field.Tag == nil {
			continue
		}
		key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		if inlined, isLocal := field.Type.(*ast.Ident); key == "" && isLocal {
			maps.Copy(comments, fieldComments(structs, inlined.Name))
		}
		comments[key] = field.Doc.Text()
	}
	return comments
}

var word = regexp.MustCompile(`\w+`)

// gatesOf lists the feature gates that the comment of a field names.
func (r *release) gatesOf(typeName, field string) []string {
	comment := cmp.Or(r.comments[typeName][field], r.schemas[typeName].Properties[field].Description)
	return slices.DeleteFunc(word.FindAllString(comment, -1), func(name string) bool {
		_, isGate := r.gates[name]
		return !isGate
	})
}

// isUnionMember reports whether a field is one of several alternatives. Such a field only looks required while the
// other alternatives are behind a feature gate.
func (r *release) isUnionMember(typeName, field string) bool {
	comment := r.comments[typeName][field]
	return strings.Contains(comment, "+oneOf") || strings.Contains(comment, "unionMember")
}

// gatesNamedLike lists the feature gates whose name contains the name of a field.
func (r *release) gatesNamedLike(field string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.gates)), func(gate string) bool {
		return !strings.Contains(strings.ToLower(gate), strings.ToLower(field))
	})
}

// disabledGates returns those of the gates that are off by default.
func (r *release) disabledGates(gates []string) []string {
	return slices.DeleteFunc(slices.Clone(gates), func(gate string) bool {
		enabled, switchable := r.gates[gate]
		return enabled || !switchable
	})
}

func readPublished(version string) (*release, error) {
	r, err := newRelease(version)
	if err != nil {
		return nil, err
	}
	dir, err := download("k8s.io/kubernetes@v" + version)
	if err != nil {
		return nil, err
	}
	files, _ := filepath.Glob(filepath.Join(dir, "api", "openapi-spec", "v3", "api*.json"))
	for _, file := range files {
		if !stableAPI.MatchString(file) {
			continue
		}
		data, err := os.ReadFile(file)
		if err == nil {
			err = r.addOpenAPI(data)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, r.readGates(filepath.Join(dir, "test", "compatibility_lifecycle", "reference", "versioned_feature_list.yaml"))
}

func (r *release) readGates(file string) error {
	var features []struct {
		Name           string
		VersionedSpecs []struct{ Default, LockToDefault bool }
	}
	data, err := os.ReadFile(file)
	if err == nil {
		err = yaml.Unmarshal(data, &features)
	}
	for _, feature := range features {
		if latest := feature.VersionedSpecs[len(feature.VersionedSpecs)-1]; !latest.LockToDefault || !latest.Default {
			r.gates[feature.Name] = latest.Default
		}
	}
	return err
}

// download returns the directory of a Go module.
func download(module string) (string, error) {
	output, err := exec.Command("go", "mod", "download", "-json", module).Output()
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w: %s", module, err, output)
	}
	var downloaded struct{ Dir string }
	err = json.Unmarshal(output, &downloaded)
	return downloaded.Dir, err
}
