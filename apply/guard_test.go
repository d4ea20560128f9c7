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
		object  guardInput
		cascade cascade
		want    guardResult
	}{
		"ordinary":        {object: guardInput{ID: configMap}},
		"data":            {object: guardInput{ID: claim}, want: guardResult{"deleting it would delete data", true}},
		"data, allowed":   {object: guardInput{ID: claim, options: allowAll}},
		"policy, allowed": {object: guardInput{ID: claim, previous: Entry{Keep: true}, options: allowAll}, want: guardResult{reason: "helm.sh/resource-policy is keep"}},
		"owner of data":   {object: guardInput{ID: configMap}, cascade: ownsClaim, want: guardResult{"PersistentVolumeClaim/data would go with it", true}},
		"owner of data that is allowed": {
			object: guardInput{ID: configMap, options: Options{AllowDelete: manifest.Targets{"PersistentVolumeClaim/data"}}}, cascade: ownsClaim,
		},
		"custom, with owners unreadable": {
			object: guardInput{ID: custom}, cascade: cascade{unreadable: "namespaces"},
			want: guardResult{"data may go with it, and namespaces cannot be read to tell", true},
		},
		"namespace of a desired object": {
			object: guardInput{ID: namespace, options: allowAll, desired: []*desiredObject{{id: configMap}}}, want: guardResult{reason: "ConfigMap/c would go with it"},
		},
		"namespace of a kept object": {
			object: guardInput{ID: namespace, options: allowAll, kept: []operation{{Change: Change{ID: claim}}}},
			want:   guardResult{reason: "PersistentVolumeClaim/data, which is kept, would go with it"},
		},
		"kept before a rollback": {
			object: guardInput{ID: configMap, previous: Entry{Role: Kept}, options: Options{Rollback: true}}, want: guardResult{reason: "an earlier run kept it"},
		},
	} {
		test.object.liveMeta = &metav1.ObjectMeta{UID: "uid"}
		test.object.readCascade = func() (cascade, error) { return test.cascade, nil }
		if got, err := runGuards(test.object); got != test.want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}
