package manifest

import "fmt"

// ServedAPIs lists the APIs that the CRDs among the objects add to a cluster, in the form that discovery reports them.
func ServedAPIs(objects []*Object) []string {
	var served []string
	for _, object := range objects {
		versions, _ := object.Field("spec", "versions").([]any)
		for _, entry := range versions {
			entry, _ := entry.(map[string]any)
			if object.GetKind() != "CustomResourceDefinition" || entry["served"] != true {
				continue
			}
			groupVersion := fmt.Sprint(object.Text("spec", "group"), "/", entry["name"])
			served = append(served, groupVersion, groupVersion+"/"+object.Text("spec", "names", "kind"))
			if New(entry).Field("subresources", "scale") != nil {
				served = append(served, groupVersion+"/Scale")
			}
		}
	}
	return served
}
