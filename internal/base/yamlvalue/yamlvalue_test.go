package yamlvalue

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

func FuzzMapAgreesWithTheLibraries(f *testing.F) {
	for _, seed := range []string{
		"", "a: [1, 1.5, 2.0, 1e21, -0.0, 0x10, 010, 9007199254740993, 18446744073709551615]",
		"a: {b: yes, c: ~, d: 2001-01-01, e: !!timestamp 2001-01-01, f: !!binary /w==}",
		"1: a\ntrue: b", "a: &x {b: 1}\nc: {<<: *x, d: *x}", "a: .nan", "a: {{ b }}", "- a", "a: 1\na: 2\n---\n[",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var floats, integers map[string]any
		errs := map[Numbers]error{Floats: yaml.Unmarshal(data, &floats), Integers: utilyaml.Unmarshal(data, &integers)}
		for numbers, want := range map[Numbers]map[string]any{Floats: floats, Integers: integers} {
			got, err := Map(data, numbers)
			if (err == nil) != (errs[numbers] == nil) {
				t.Fatalf("got error %v, want %v", err, errs[numbers])
			}
			if diff := cmp.Diff(want, got); err == nil && diff != "" {
				t.Error(diff)
			}
		}
	})
}
