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
	notInInitialClusterError = "couldn't find local name"
)

// record is a ConfigMap that lists the members from the cluster's founding on. The pods read it as their
// environment, over the chart's founding settings, and etcd heeds it only when it has no data.
//
// It gives every member's URL, as etcd requires, but by its own name only a member that has never started.
// So a member that loses its volume can neither found a cluster nor rejoin under its old ID: it exits.
//
// Its owners are the StatefulSet and the claims that members have used. That tells a former member's claim
// from a new one, and makes the record last exactly as long as there is something to protect.
type memberRecord struct {
	corev1.ConfigMap
}

// newMemberRecord describes the members as they are now.
func newMemberRecord(o *observation) memberRecord {
	r := memberRecord{corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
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

	if oldest, _ := o.versionRange(func(inst instance) minorVersion { return inst.binaryVersion }); oldest != 0 {
		r.Annotations[versionAnnotation] = oldest.String()
	}

	var peers, readOnly []string
	for _, inst := range o.instances {
		if inst.readOnly {
			readOnly = append(readOnly, string(o.pods[inst.ordinal].UID))
		}
		if o.unreachable && inst.pod == podReady {
			inst.role, inst.started = voter, true // No other passes the readiness probe.
		}
		if inst.isMember() {
			r.Annotations[podsAnnotation] = strconv.Itoa(inst.ordinal + 1)
			name := inst.name
			if inst.started {
				name += ".joined"
			}
			peers = append(peers, name+"="+o.set.url(inst.ordinal, peerPort))
		}
		if claim := o.claims[inst.ordinal]; claim != nil && inst.pod != podNoData && (inst.isMember() || o.record.hasUsedClaim(claim.UID)) {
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

func (r memberRecord) exists() bool {
	return r.ResourceVersion != ""
}

func (r memberRecord) validate() error {
	if format := r.Annotations[formatAnnotation]; r.exists() && format != recordFormat {
		return unmanageableError("ConfigMap/%s is not a record of members in format %s: "+
			"upgrade topoform if a later one wrote it, or give the release another name", r.Name, recordFormat)
	}
	return nil
}

func (r memberRecord) clusterID() string {
	return r.Annotations[clusterIDAnnotation]
}

func (r memberRecord) podCount() int {
	pods, _ := strconv.Atoi(r.Annotations[podsAnnotation])
	return min(pods, MaxMembers)
}

func (r memberRecord) hasUsedClaim(claim types.UID) bool {
	return slices.ContainsFunc(r.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == claim })
}

func (r memberRecord) equal(other memberRecord) bool {
	return maps.Equal(r.Data, other.Data) && maps.Equal(r.Annotations, other.Annotations) &&
		slices.Equal(r.OwnerReferences, other.OwnerReferences)
}
