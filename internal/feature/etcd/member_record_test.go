package etcd

import (
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// The fixture is of a voter, a learner that has not started, and a former member. Every later release must
// read it, and keep the names in it: members know each other by those URLs, and find their data by those claims.
func TestRecordFormat(t *testing.T) {
	o := &observation{clusterState: parseState(3, "leader learner,unstarted"), clusterID: "cdf818194e3a8c32"}
	fixture, err := os.ReadFile("testdata/record-v1.yaml")
	err = errors.Join(err, yaml.UnmarshalStrict(fixture, &o.record.ConfigMap), o.record.validate())
	if err != nil {
		t.Fatal(err)
	}
	o.set = &memberSet{StatefulSet: &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "etcd", Namespace: "db", UID: "set", Annotations: map[string]string{clientSecretAnnotation: "etcd-client"}},
		Spec:       appsv1.StatefulSetSpec{ServiceName: "etcd-peer"},
	}}
	var volumes []volumeState
	for i := range 4 {
		o.instances[i].name = o.set.podName(i)
		o.claims[i] = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: o.set.claimName(i), UID: types.UID("claim-" + strconv.Itoa(i))}}
		volumes = append(volumes, o.newInstance(i).volume)
	}

	if diff := cmp.Diff([]volumeState{volumeUsed, volumeUsed, volumeUsed, volumeUnused}, volumes); diff != "" {
		t.Errorf("a claim that no member has used must never look like a former member's (-want +got):\n%s", diff)
	}
	if written := newMemberRecord(o); !written.equal(o.record) || o.record.podCount() != 2 || o.record.clusterID() != o.clusterID {
		t.Errorf("the record (-fixture +written):\n%s", cmp.Diff(o.record.ConfigMap, written.ConfigMap))
	}
	o.record.Annotations[formatAnnotation] = "2"
	if err := o.record.validate(); !errors.Is(err, errUnmanageable) {
		t.Errorf("a later format gave %v", err)
	}
}
