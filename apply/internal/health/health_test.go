package health

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/manifest"
)

// object reads YAML with the number types that an apiserver's answer has.
func object(t testing.TB, source string) *manifest.Object {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(source), &content); err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return manifest.New(content)
}

// at makes an object of a kind, written as "apps/v1 Deployment", at a generation. The rest is YAML.
func at(t testing.TB, kind string, generation int64, rest string) *manifest.Object {
	t.Helper()
	live := object(t, "{"+rest+"}")
	apiVersion, name, _ := strings.Cut(kind, " ")
	live.SetAPIVersion(apiVersion)
	live.SetKind(name)
	live.SetNamespace("shop")
	live.SetGeneration(generation)
	return live
}

// row is the spec and status of an object, and how its verdict's summary starts.
type row struct{ name, object, want string }

func summary(v Verdict) string {
	if v.Final {
		return joinMessage(v.Status.String()+" for good", v.Message)
	}
	return joinMessage(v.Status.String(), v.Message)
}

func matches(v Verdict, want string) bool {
	// A status alone must not match the start of "Failed for good".
	return strings.HasPrefix(summary(v)+":", want) && v.Final == strings.HasPrefix(want, "Failed for good")
}

// check judges each row at generation 2.
func check(t *testing.T, judge *Judge, kind string, rows []row) {
	t.Helper()
	for _, r := range rows {
		if got := judge.Verdict(at(t, kind, 2, r.object), Hints{}); !matches(got, r.want) {
			t.Errorf("%s, %s:\n got %s\nwant %s", kind, r.name, summary(got), r.want)
		}
	}
}

const notSeen = "Progressing: its controller has not seen the latest change"
