package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/testing/testproperty"
)

// content is what a volume holds.
type content string

const (
	nothing      content = ""
	oldData      content = "old data"
	aSnapshot    content = "a snapshot"
	partialData  content = "partial data"
	restoredData content = "restored data"
)

// restoreWorld is a model of Kubernetes, in which every volume goes with its claim. A restore keeps nothing in
// memory between steps, so each step here is also one after a kill.
type restoreWorld struct {
	*rapid.T
	restoreObservation

	contents map[string]content // by volume
	made     int
}

func drawRestoreWorld(t *rapid.T) *restoreWorld {
	w := &restoreWorld{T: t, contents: map[string]content{}}
	w.pods, w.claims, w.volumes = map[string]*corev1.Pod{}, map[string]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}
	w.set = &memberSet{StatefulSet: &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "etcd"}}}
	w.set.Spec.Replicas = new(rapid.Int32Range(1, 5).Draw(t, "replicas"))
	w.journal = restoreJournal{Phase: uploading, Begun: time.Unix(1, 0)}
	survivor := rapid.IntRange(-3, int(*w.set.Spec.Replicas)-1).Draw(t, "survivor")
	for ordinal := range 6 {
		if ordinal == survivor || rapid.Bool().Draw(t, "has data") {
			c := w.addClaim(w.set.claimName(ordinal), "")
			w.provision(c)
			w.contents[c.Spec.VolumeName] = oldData
		}
	}
	if survivor >= 0 {
		c := w.claims[w.set.claimName(survivor)]
		w.journal.Phase, w.journal.Survivor, w.journal.SurvivorUID = unpacking, c.Name, c.UID
	}
	w.runStatefulSet()
	return w
}

func (w *restoreWorld) addClaim(name, volume string) *corev1.PersistentVolumeClaim {
	if w.claims[name] != nil {
		w.Fatalf("claim %s exists", name)
	}
	w.made++
	w.claims[name] = &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(w.made))}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: volume},
	}
	return w.claims[name]
}

func (w *restoreWorld) provision(c *corev1.PersistentVolumeClaim) {
	if c.Spec.VolumeName == "" {
		c.Spec.VolumeName = "volume-" + string(c.UID)
		w.volumes[c.Spec.VolumeName] = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{UID: c.UID}}}
	}
}

func (w *restoreWorld) contentOf(claim string) content {
	if c := w.claims[claim]; c != nil && w.isBoundToVolume(claim) {
		return w.contents[c.Spec.VolumeName]
	}
	return nothing
}

func (w *restoreWorld) addPod(name string) {
	w.pods[name] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (w *restoreWorld) memberPods() (n int) {
	for ordinal := range MaxMembers {
		if w.pods[w.set.podName(ordinal)] != nil {
			n++
		}
	}
	return n
}

func (w *restoreWorld) runStatefulSet() {
	for ordinal := range MaxMembers {
		name, wanted := w.set.podName(ordinal), ordinal < int(*w.set.Spec.Replicas)
		if pod := w.pods[name]; pod != nil && !wanted {
			pod.DeletionTimestamp = new(metav1.Now())
		} else if pod == nil && wanted {
			w.addPod(name)
			if w.claims[w.set.claimName(ordinal)] == nil {
				w.addClaim(w.set.claimName(ordinal), "")
			}
		}
	}
}

// runKubernetes lets each thing that is under way take a step, if soon says so.
func (w *restoreWorld) runKubernetes(soon func() bool) {
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		if w.pods[name].DeletionTimestamp != nil && soon() {
			delete(w.pods, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.claims)) {
		switch c := w.claims[name]; {
		case !soon():
		case c.DeletionTimestamp == nil:
			w.provision(c)
		default:
			delete(w.claims, name)
			if volume := w.volumes[c.Spec.VolumeName]; volume != nil && volume.Spec.ClaimRef.UID == c.UID {
				if w.contents[c.Spec.VolumeName] == oldData {
					w.Fatalf("old data has gone with %s", name)
				}
				delete(w.volumes, c.Spec.VolumeName)
			}
		}
	}
	if soon() {
		w.runStatefulSet()
	}
	if soon() {
		w.runHelpers()
	}
}

func (w *restoreWorld) runHelpers() {
	start := func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "etcd", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	}
	if pod := w.pods[w.objectName("receive")]; pod != nil && pod.Status.Phase == "" && w.isBoundToVolume(w.objectName("upload")) {
		start(pod)
	}
	pod, target := w.pods[w.objectName("unpack")], w.objectName("data")
	if pod == nil || pod.DeletionTimestamp != nil || !w.isBoundToVolume(target) {
		return
	}
	switch volume := w.claims[target].Spec.VolumeName; pod.Status.Phase {
	case "":
		if w.contents[volume] != nothing {
			w.Fatalf("etcdutl finds %s in its way", w.contents[volume])
		}
		start(pod)
		w.contents[volume] = partialData
	case corev1.PodRunning:
		pod.Status.Phase, w.contents[volume] = corev1.PodSucceeded, restoredData
	}
}

func (w *restoreWorld) disturb() {
	helper := w.pods[w.objectName(rapid.SampledFrom([]string{"receive", "unpack"}).Draw(w.T, "helper"))]
	switch fault := rapid.IntRange(0, 40).Draw(w.T, "fault"); {
	case fault == 1 && helper != nil && helper.Status.Phase != corev1.PodSucceeded:
		helper.Status.Phase = corev1.PodFailed
	case fault == 2 && helper != nil:
		delete(w.pods, helper.Name)
	case fault == 3:
		w.set.Spec.Replicas = new(int32(3)) // by hand
	case fault == 4 && w.claims[w.objectName("upload")] != nil:
		w.claims[w.objectName("upload")].DeletionTimestamp = new(metav1.Now())
	case fault == 40 && w.newState().cancellable():
		w.journal.Phase = cancelling
	}
}

func (w *restoreWorld) take(st restoreStep) {
	switch st.action {
	case noRestoreStep, restoreFail:
		w.Fatalf("it stops in phase %s: %s", w.journal.Phase, st)
	case stopMembers:
		w.set.Spec.Replicas = new(int32(0))
	case startMembers:
		w.set.Spec.Replicas = new(int32(3))
	case createUploadClaim, createRestoredClaim:
		w.addClaim(st.name, "")
	case startReceiver:
		w.addPod(st.name)
	case startUnpacker:
		if w.journal.Survivor != "" && w.memberPods() > 0 || w.journal.Survivor == "" && w.contentOf(w.objectName("upload")) != aSnapshot {
			w.Fatal("the source is in use, or is not there")
		}
		w.addPod(st.name)
	case sendSnapshot:
		w.contents[w.claims[w.objectName("upload")].Spec.VolumeName], w.journal.Phase = aSnapshot, unpacking
	case deleteHelper, deleteFailedHelper:
		w.pods[st.name].DeletionTimestamp = new(metav1.Now())
	case deleteClaim:
		w.claims[st.name].DeletionTimestamp = new(metav1.Now())
	case createSuccessor:
		w.addClaim(st.to, w.claims[st.name].Spec.VolumeName)
	case rebindVolume:
		volume := w.claims[st.name].Spec.VolumeName
		if w.memberPods() > 0 || w.contents[w.journal.Volume] != restoredData || w.claims[st.to].Spec.VolumeName != volume {
			w.Fatalf("it is not safe to %s", st)
		}
		w.volumes[volume].Spec.ClaimRef.UID = w.claims[st.to].UID
	case enterPhase:
		w.journal.Phase = st.phase
		if st.phase == swapping {
			w.journal.Volume = w.claims[w.objectName("data")].Spec.VolumeName
		}
	case recordRestored:
		w.journal.Phase = growing
	}
}

func TestRestoreEndsAndKeepsOldData(t *testing.T) {
	testproperty.Check(t, func(t *rapid.T) {
		w := drawRestoreWorld(t)
		before := map[string]content{}
		for name := range w.claims {
			before[name] = w.contentOf(name)
		}
		troubled := rapid.IntRange(0, 80).Draw(t, "troubled steps")
		for i := 0; w.journal.needsExclusiveAccess(); i++ {
			if i > troubled+100 {
				t.Fatal("it does not end")
			}
			if i < troubled {
				w.disturb()
			}
			w.runKubernetes(func() bool { return i >= troubled || rapid.Bool().Draw(t, "soon") })
			st := nextRestoreStep(w.newState())
			t.Log(w.journal.Phase, st)
			w.take(st)
		}

		for _, purpose := range []string{"receive", "unpack", "upload", "data"} {
			if name := w.objectName(purpose); w.pods[name] != nil || w.claims[name] != nil {
				t.Fatalf("%s is left", name)
			}
		}
		if w.journal.Phase == noRestore {
			if *w.set.Spec.Replicas == 0 {
				t.Fatal("a cancellation has ended with the members stopped")
			}
			for name, was := range before {
				if w.contentOf(name) != was {
					t.Fatalf("after a cancellation %s has %q", name, w.contentOf(name))
				}
			}
			return
		}
		if w.memberPods() > 0 || w.contentOf("data-etcd-0") != restoredData {
			t.Fatalf("%d pods run, and the first member has %q", w.memberPods(), w.contentOf("data-etcd-0"))
		}
		for ordinal := 1; ordinal < MaxMembers; ordinal++ {
			if w.claims[w.set.claimName(ordinal)] != nil {
				t.Fatalf("member %d would start with its old claim", ordinal)
			}
		}
	})
}

func TestCancellingNamesOnlyTheVolumesThatThisRestoreMoved(t *testing.T) {
	set := &memberSet{StatefulSet: &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "etcd"}}}
	earlier := &restoreObservation{set: set, journal: restoreJournal{Begun: time.Unix(1, 0)}}
	current := &restoreObservation{set: set, journal: restoreJournal{Begun: time.Unix(2, 0)}}
	kept := []corev1.PersistentVolumeClaim{*earlier.successorClaim(&corev1.PersistentVolumeClaim{}, "old-earlier")}
	if err := movedVolumesError(kept, current.journal); err != nil {
		t.Errorf("with nothing moved: %v", err)
	}

	kept = append(kept, *current.successorClaim(&corev1.PersistentVolumeClaim{}, "old-current"))
	err := movedVolumesError(kept, current.journal)
	if err == nil || !strings.Contains(err.Error(), "to old-current, and") {
		t.Errorf("with one volume moved: %v", err)
	}
}
