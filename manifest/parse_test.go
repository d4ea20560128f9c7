package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	const stream = "# note\n---\n{apiVersion: v1, kind: A}\n---\n---\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: B}\n- {apiVersion: v1, kind: C}\n"
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		objects, err := Parse("file", []byte(strings.ReplaceAll(stream, "\n", lineEnd)))
		var got []string
		for _, object := range objects {
			got = append(got, object.Source+" "+object.GetKind())
		}
		if diff := cmp.Diff([]string{"file A", "file B", "file C"}, got); err != nil || diff != "" {
			t.Errorf("with %q: %v\n%s", lineEnd, err, diff)
		}
	}
	for _, bad := range []string{"kind: A", "- a", "a: [", "{apiVersion: v1, kind: List, items: [1]}"} {
		if _, err := Parse("file", []byte(bad)); err == nil || !strings.HasPrefix(err.Error(), "file: ") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}

func TestTheItemsOfAHookAreHooks(t *testing.T) {
	objects, err := Parse("file", []byte(`{apiVersion: v1, kind: List, metadata: {annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: 2, other: x}},
  items: [{apiVersion: v1, kind: A, metadata: {annotations: {own: kept}}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{HookAnnotation: "pre-delete", "helm.sh/hook-weight": "2", "own": "kept"}
	if diff := cmp.Diff(want, objects[0].GetAnnotations()); diff != "" {
		t.Error(diff)
	}
}
