package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
)

// AsStored returns a Secret with its stringData moved into its data, as the apiserver stores it and lookup
// finds it. It shares all else with o. Any other object is returned as it is.
func (o *Object) AsStored() *Object {
	plain, _ := o.Object["stringData"].(map[string]any)
	if plain == nil || o.GetKind() != "Secret" || o.GetAPIVersion() != "v1" {
		return o
	}
	stored, data := New(maps.Clone(o.Object)), map[string]any{}
	if encoded, isMap := o.Object["data"].(map[string]any); isMap {
		maps.Copy(data, encoded)
	}
	for key, value := range plain {
		if value == nil {
			value = ""
		}
		data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}
	stored.Source, stored.Object["data"] = o.Source, data
	delete(stored.Object, "stringData")
	return stored
}
