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

// integers finds the numbers that a values file would spoil.
//
// Helm's record does not tell an integer given by --set from the float64 of a values file, but from a
// million up they print differently, as 1000000 and 1e+06. So the manifest tells.
type integers struct {
	// public and secret are the manifest's text, outside Secrets and within them.
	public, secret string

	// assignments are for --set, and keys are theirs.
	assignments, keys []string
	// private is set if a number shows only in a Secret.
	private bool
}

func newIntegers(rendered string) *integers {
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
	return &integers{public: public.String(), secret: secret.String()}
}

// take moves such numbers out of value, where editing them would do nothing, and reports whether value is one.
func (in *integers) take(path string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		escape := strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if in.take(strings.TrimPrefix(path+"."+escape.Replace(key), "."), value[key]) {
				delete(value, key)
			}
		}
	case []any:
		for i, item := range value {
			if in.take(fmt.Sprintf("%s[%d]", path, i), item) {
				value[i] = nil
			}
		}
	case json.Number:
		shows := func(text string) bool { return strings.Contains(in.public, text) || strings.Contains(in.secret, text) }
		if integer, err := value.Int64(); err == nil && shows(value.String()) && !shows(fmt.Sprint(float64(integer))) {
			in.assignments, in.keys = append(in.assignments, path+"="+value.String()), append(in.keys, path)
			in.private = in.private || !strings.Contains(in.public, value.String())
			return true
		}
	}
	return false
}
