package apply

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/manifest"
)

func TestGuards(t *testing.T) {
	var (
		configMap = manifest.ID{Kind: "ConfigMap", Namespace: "ns", Name: "c"}
		claim     = manifest.ID{Kind: "PersistentVolumeClaim", Namespace: "ns", Name: "data"}
		namespace = manifest.ID{Kind: "Namespace", Name: "ns"}
		custom    = manifest.ID{Group: "example.com", Kind: "Tenant", Name: "t"}
		allowAll  = Options{AllowDelete: manifest.Targets{"*/*"}}
		ownsClaim = cascade{dependents: map[types.UID][]manifest.ID{"uid": {claim}}}
	)
	for name, test := range map[string]struct {
		object  leavingObject
		cascade cascade
		want    keeping
	}{
		"ordinary":        {object: leavingObject{ID: configMap}},
		"data":            {object: leavingObject{ID: claim}, want: keeping{"deleting it would delete data", true}},
		"data, allowed":   {object: leavingObject{ID: claim, options: allowAll}},
		"policy, allowed": {object: leavingObject{ID: claim, was: Entry{Keep: true}, options: allowAll}, want: keeping{reason: "helm.sh/resource-policy is keep"}},
		"owner of data":   {object: leavingObject{ID: configMap}, cascade: ownsClaim, want: keeping{"PersistentVolumeClaim/data would go with it", true}},
		"owner of data that is allowed": {
			object: leavingObject{ID: configMap, options: Options{AllowDelete: manifest.Targets{"PersistentVolumeClaim/data"}}}, cascade: ownsClaim,
		},
		"custom, with owners unreadable": {
			object: leavingObject{ID: custom}, cascade: cascade{unreadable: "namespaces"},
			want: keeping{"data may go with it, and namespaces cannot be read to tell", true},
		},
		"namespace of a desired object": {
			object: leavingObject{ID: namespace, options: allowAll, desired: []*desiredObject{{id: configMap}}}, want: keeping{reason: "ConfigMap/c would go with it"},
		},
		"namespace of a kept object": {
			object: leavingObject{ID: namespace, options: allowAll, staying: []operation{{Change: Change{ID: claim}}}},
			want:   keeping{reason: "PersistentVolumeClaim/data, which is kept, would go with it"},
		},
		"kept before a rollback": {
			object: leavingObject{ID: configMap, was: Entry{Role: Kept}, options: Options{Rollback: true}}, want: keeping{reason: "an earlier run kept it"},
		},
	} {
		test.object.meta = &metav1.ObjectMeta{UID: "uid"}
		test.object.cascade = func() (cascade, error) { return test.cascade, nil }
		if got, err := askGuards(test.object); got != test.want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}
