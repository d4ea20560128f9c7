package documents

import "testing"

// golden and check key their caches by the address of an object.
func TestRendersWithOneCacheShareTheirObjects(t *testing.T) {
	const same, changed = "{apiVersion: v1, kind: Service}\n---\n", "{apiVersion: v1, kind: Secret, type: "
	options := Options{Cache: &Cache{}}
	first, err := Read(map[string]string{"t.yaml": same + changed + "a}"}, options)
	if err != nil {
		t.Fatal(err)
	}
	second, err := Read(map[string]string{"t.yaml": same + changed + "b}"}, options)
	if err != nil {
		t.Fatal(err)
	}
	for i, object := range first.Applied() {
		if isShared := object == second.Applied()[i]; isShared != (object.GetKind() == "Service") {
			t.Errorf("%s is shared: %t", object.GetKind(), isShared)
		}
	}
	if count := len(first.Applied()); count != 2 {
		t.Errorf("got %d objects", count)
	}
}
