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

	// notInInitialClusterError is what etcd logs as it exits when it has no data and its name is not in
	// ETCD_INITIAL_CLUSTER.
	notInInitialClusterError = "couldn't find local name"
)

// memberRecord is the ConfigMap that lists the members once the cluster is bootstrapped. The pods read it as their
// environment, where it overrides the chart's bootstrap settings. etcd uses these variables only when it has no data.
//
// The record lists every member's peer URL, as etcd requires. But only a member that has never started is listed under
// its real name; the others get the suffix ".joined". So a member that loses its volume does not find its name and
// exits, instead of bootstrapping a new cluster or rejoining under its old ID.
//
// The record's owners are the StatefulSet and every claim that a member has used. The owner references distinguish a
// former member's claim from a new one, and the record is garbage collected only when no data is left to protect.
type memberRecord struct {
	corev1.ConfigMap
}

// newMemberRecord returns the record that describes the observed members.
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
			inst.role, inst.started = voter, true // Only a voting member passes the readiness probe.
		}
		if inst.isMember() {
			r.Annotations[podsAnnotation] = strconv.Itoa(inst.ordinal + 1)
			name := inst.name
			if inst.started {
				name += ".joined"
			}
			peers = append(peers, name+"="+o.set.url(inst.ordinal, peerPort))
		}
		claim := o.claims[inst.ordinal]
		mayHoldData := claim != nil && inst.pod != podNoData
		if mayHoldData && (inst.isMember() || o.record.hasUsedClaim(claim.UID)) {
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
