package manifest_test

import (
	"fmt"
	"testing"

	"github.com/topoform/topoform/manifest"
)

func TestTargetMatches(t *testing.T) {
	id := manifest.ID{Kind: "ClusterRole", Name: "system:[a]-web"}
	for target, want := range map[manifest.Target]bool{
		"ClusterRole/system:[a]-web":  true,
		"clusterrole/system:*":        true,
		"*/*":                         true,
		"Cluster*/*:*-web":            true,
		"ClusterRole/System:*":        false,
		"Role/*":                      false,
		"ClusterRole/system":          false,
		"ClusterRole/*web*web":        false,
		"ClusterRole/system:[a]-w*-w": false,
	} {
		if got := target.Matches(id); got != want {
			t.Errorf("%s matches: %t, want %t", target, got, want)
		}
	}
}

func ExampleTarget() {
	objects, _ := manifest.Parse("all.yaml", []byte(`
{apiVersion: v1, kind: Secret, metadata: {name: db-root}}
---
{apiVersion: v1, kind: Service, metadata: {name: db-peers}}`))
	for _, object := range objects {
		fmt.Println(object.ID(), manifest.Target("secret/db-*").Matches(object.ID()))
	}
	// Output:
	// Secret/db-root true
	// Service/db-peers false
}
