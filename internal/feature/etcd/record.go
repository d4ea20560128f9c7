package etcd

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	formatAnnotation     = "topoform.io/format"
	clusterIDAnnotation  = "topoform.io/cluster-id"
	podsAnnotation       = "topoform.io/pods"
	versionAnnotation    = "topoform.io/etcd-version"
	relocationAnnotation = "topoform.io/relocation"

	recordFormat = "1"

	// uninvited is what etcd says as it exits, when it has no data and its name is not in the initial cluster.
	uninvited = "couldn't find local name"
)

// record is a ConfigMap that lists the members from the cluster's founding on. The pods read it as their
// environment, over the chart's founding settings, and etcd heeds it only when it has no data.
//
// It gives every member's URL, as etcd requires, but by its own name only a member that has never started.
// So a member that loses its volume can neither found a cluster nor rejoin under its old ID: it exits.
//
// Its owners are the StatefulSet and the claims that members have used. That tells a former member's claim
// from a new one, and makes the record last exactly as long as there is something to protect.
type record struct {
	corev1.ConfigMap
}

// newRecord describes the members as they are now.
func newRecord(o *observation) record {
	r := record{corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: o.set.recordName(), Namespace: o.set.Namespace, ResourceVersion: o.record.ResourceVersion,
		Labels: o.record.Labels, Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: o.set.Name, UID: o.set.UID}},
	}}}
	maps.Copy(r.Annotations, o.record.Annotations)
	r.Annotations[formatAnnotation] = recordFormat
	r.Annotations[clusterIDAnnotation] = o.clusterID
	if _, pending := o.pendingRelocation(); !pending {
		delete(r.Annotations, relocationAnnotation)
	}

	if oldest, _ := o.span(func(t seat) minor { return t.binary }); oldest != 0 {
		r.Annotations[versionAnnotation] = oldest.String()
	}

	var peers, readOnly []string
	for _, t := range o.seats {
		if t.readOnly {
			readOnly = append(readOnly, string(o.pods[t.ordinal].UID))
		}
		if o.cutOff && t.pod == podReady {
			t.role, t.started = voter, true // No other passes the readiness probe.
		}
		if t.isMember() {
			r.Annotations[podsAnnotation] = strconv.Itoa(t.ordinal + 1)
			name := t.name
			if t.started {
				name += ".joined"
			}
			peers = append(peers, name+"="+o.set.url(t.ordinal, peerPort))
		}
		if claim := o.claims[t.ordinal]; claim != nil && t.pod != podEmpty && (t.isMember() || o.record.used(claim.UID)) {
			r.OwnerReferences = append(r.OwnerReferences,
				metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: claim.UID})
		}
	}
	delete(r.Annotations, readOnlyPodsAnnotation)
	if readOnly != nil {
		r.Annotations[readOnlyPodsAnnotation] = strings.Join(readOnly, " ")
	}
	r.Data = map[string]string{"ETCD_INITIAL_CLUSTER_STATE": "existing", "ETCD_INITIAL_CLUSTER": strings.Join(peers, ",")}
	return r
}

func (r record) exists() bool {
	return r.ResourceVersion != ""
}

func (r record) validate() error {
	if format := r.Annotations[formatAnnotation]; r.exists() && format != recordFormat {
		return unmanageable("ConfigMap/%s is not a record of members in format %s: "+
			"upgrade topoform if a later one wrote it, or give the release another name", r.Name, recordFormat)
	}
	return nil
}

func (r record) clusterID() string {
	return r.Annotations[clusterIDAnnotation]
}

func (r record) pods() int {
	pods, _ := strconv.Atoi(r.Annotations[podsAnnotation])
	return min(pods, MaxMembers)
}

func (r record) used(claim types.UID) bool {
	return slices.ContainsFunc(r.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == claim })
}

func (r record) equal(other record) bool {
	return maps.Equal(r.Data, other.Data) && maps.Equal(r.Annotations, other.Annotations) &&
		slices.Equal(r.OwnerReferences, other.OwnerReferences)
}
