package helmimport

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// integerFinder finds the numbers that would render differently if they were read from a values file.
//
// A number is an int64 if it comes from --set, and a float64 if it comes from a values file. Helm does not record which
// it was. From a million up the two print differently, as 1000000 and 1e+06, so the rendered manifest shows the type.
type integerFinder struct {
	// public is the manifest's text outside Secrets, and secret is the text of the Secrets, with their data decoded.
	public, secret string

	// assignments has "key=number" for each number that was found, and keys has the keys alone.
	assignments, keys []string
	// foundInSecretOnly is set if one of the numbers appears only in a Secret.
	foundInSecretOnly bool
}

func newIntegerFinder(rendered string) *integerFinder {
	var public, secret strings.Builder
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		objects, _ := manifest.Parse("", []byte(document))
		if len(objects) > 0 && !slices.ContainsFunc(objects, mask.IsSecret) {
			public.WriteString(document)
			continue
		}
		secret.WriteString(document)
		for _, object := range objects {
			data, _ := object.Field("data").(map[string]any)
			for _, encoded := range data {
				decoded, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded))
				fmt.Fprintf(&secret, "\n%s\n", decoded)
			}
		}
	}
	return &integerFinder{public: public.String(), secret: secret.String()}
}

// extract records each such number in value, and reports whether value itself is one. It removes them from the maps and
// lists, since `set` overrides the values file and editing them there would have no effect.
func (in *integerFinder) extract(path string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		escape := strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			extracted := in.extract(strings.TrimPrefix(path+"."+escape.Replace(key), "."), value[key])
			if extracted {
				delete(value, key)
			}
		}
	case []any:
		for i, item := range value {
			extracted := in.extract(fmt.Sprintf("%s[%d]", path, i), item)
			if extracted {
				value[i] = nil
			}
		}
	case json.Number:
		if in.wasRenderedAsInteger(value) {
			in.assignments = append(in.assignments, path+"="+value.String())
			in.keys = append(in.keys, path)
			in.foundInSecretOnly = in.foundInSecretOnly || !strings.Contains(in.public, value.String())
			return true
		}
	}
	return false
}

// wasRenderedAsInteger reports whether the manifest has the number in full, and nowhere in the form of a float64.
func (in *integerFinder) wasRenderedAsInteger(number json.Number) bool {
	inManifest := func(text string) bool { return strings.Contains(in.public, text) || strings.Contains(in.secret, text) }
	integer, err := number.Int64()
	return err == nil && inManifest(number.String()) && !inManifest(fmt.Sprint(float64(integer)))
}
