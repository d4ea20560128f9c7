package etcd

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/feature/snapshot"
)

// loneSurvivor has no quorum, and only etcd-1 runs.
func loneSurvivor() *observation {
	o := &observation{startedAt: time.Now(), set: &memberSet{StatefulSet: &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "etcd"}}}}
	o.desiredMembers, o.replicas, o.recordedPods = 3, 3, 3
	for ordinal, pod := range []podState{podNoData, podRunning, podNoData} {
		o.instances = append(o.instances, instance{ordinal: ordinal, name: o.set.podName(ordinal), pod: pod})
		o.claims[ordinal] = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: o.set.claimName(ordinal), UID: "uid"}}
		o.claims[ordinal].Spec.VolumeName = "volume"
	}
	return o
}

func TestPlanRestore(t *testing.T) {
	ahead := []dataSource{{ordinal: 1, revision: 50, servesClients: true}}
	file, err := snapshot.At("db_etcd_20270101T000000Z_r20.db", snapshot.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]struct {
		change func(*observation)
		copies []dataSource
		backup *backupSource
	}{
		"source: etcd-1": {copies: ahead},
		"lost: any write after revision 50. There is none if etcd-1 was the last leader": {copies: ahead},
		"the volume of etcd-2 may hold later writes": {copies: ahead, change: func(o *observation) {
			o.instances[2].pod, o.instances[2].volume = podDown, volumeUsed
		}},
		"refused: no running member holds any data, so restore a backup": {change: func(o *observation) {
			exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: notInInitialClusterError}}
			o.pods[1] = &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{LastTerminationState: exit}}}}
			o.instances[1].volume = volumeUsed
		}},
		"refused: no running member holds any data, but the volume of etcd-1 may": {change: func(o *observation) {
			o.instances[1].pod, o.instances[1].volume = podDown, volumeUsed
		}},
		"kept: the volume of data-etcd-1, as old-data-etcd-1-uid":                                       {copies: ahead},
		"etcd-1 is 30 revisions ahead of that backup. To keep them, run: topoform etcd restore etcd -n": {copies: ahead, backup: &backupSource{file: file}},
		"refused: no running member holds any data":                                                     {copies: []dataSource{{ordinal: 1, revision: 1}}},
		"refused: the cluster has a quorum":                                                             {copies: ahead, change: func(o *observation) { o.quorum = true }},
		"refused: the cluster has a quorum, to judge by its ready pods":                                 {change: func(o *observation) { o.instances[1].pod = podReady }},
		"refused: the claim of etcd-1 is being deleted": {copies: ahead, change: func(o *observation) {
			o.claims[1].DeletionTimestamp = new(metav1.Now())
		}},
		"lost: the volume of data-etcd-0, which someone has deleted": {copies: ahead, change: func(o *observation) {
			o.claims[0].DeletionTimestamp = new(metav1.Now())
		}},
		"refused: stopping the members would delete their volumes": {copies: ahead, change: func(o *observation) {
			o.set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
		}},
	} {
		o := loneSurvivor()
		if c.change != nil {
			c.change(o)
		}
		plan, err := planRestore(o, c.copies, c.backup, RestoreOptions{})
		got := strings.Join(plan.effects, "\n")
		if err != nil {
			got = fmt.Sprint("refused: ", err)
		}
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

// A corrupt leader raises the alarm against a sound follower.
func TestNoCopyIsTakenOfDataThatAMajorityContradicts(t *testing.T) {
	s := parseState(3, "leader,y voter,x,accused voter,x")
	if !s.differsFromMajority(s.instances[0]) || s.count(func(inst instance) bool { return inst.isMember() && s.differsFromMajority(inst) }) != 1 {
		t.Error("the leader alone should be left out")
	}
	s = parseState(3, "leader voter voter")
	if s.count(s.differsFromMajority) > 0 {
		t.Error("with no alarm, none should be left out")
	}
}

func TestTheCopyFurthestAheadComesFirst(t *testing.T) {
	want := []dataSource{{revision: 9}, {revision: 8, appliedIndex: 12}, {revision: 8, appliedIndex: 12, leader: true}, {revision: 8, appliedIndex: 11}, {revision: 7, appliedIndex: 20}}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortStableFunc(got, mostUpToDateFirst)
	if !slices.Equal(got, want) {
		t.Errorf("the order is %+v", got)
	}
}

func TestAJournalThatWasLeftBehindDoesNotStandInForARestore(t *testing.T) {
	o := loneSurvivor()
	o.record.Annotations = map[string]string{clusterIDAnnotation: "1"}
	recent, old := restoreJournal{Begun: o.startedAt.Add(-time.Minute)}, restoreJournal{Begun: o.startedAt.Add(-24 * time.Hour)}
	if isStillGrowing(o, recent) {
		t.Error("a restored cluster that has lost its quorum again is only grown")
	}
	o.quorum, o.instances[0].role = true, voter
	if !isStillGrowing(o, old) {
		t.Error("a restore that was cut short a day ago begins again")
	}
	o.instances[1].role, o.instances[2].role = voter, voter
	if !isStillGrowing(o, recent) || isStillGrowing(o, old) {
		t.Error("with all members there, only a recent restore is the one that is meant")
	}
}
