package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
)

// AsStored returns a Secret with its stringData moved into data, which is how the apiserver stores it and how lookup
// returns it. The result shares all other fields with o. Any other object is returned unchanged.
func (o *Object) AsStored() *Object {
	plain, _ := o.Object["stringData"].(map[string]any)
	if plain == nil || o.GetKind() != "Secret" || o.GetAPIVersion() != "v1" {
		return o
	}
	stored := New(maps.Clone(o.Object))
	stored.Source = o.Source
	data := map[string]any{}
	if encoded, isMap := o.Object["data"].(map[string]any); isMap {
		maps.Copy(data, encoded)
	}
	for key, value := range plain {
		if value == nil {
			value = ""
		}
		data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}
	stored.Object["data"] = data
	delete(stored.Object, "stringData")
	return stored
}
