package etcd_test

import (
	"bufio"
	"errors"
	"regexp"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

func TestMembership(t *testing.T) {
	startKubernetes(t, testcluster.Options{}, "a", "b", "c").scenarios(t, map[string]func(*release){
		"up and down":                 upAndDown,
		"founder loses data":          firstMemberLosesItsVolume,
		"out of space":                outOfSpace,
		"founded without waiting":     singleMemberWithoutWait,
		"killed during the bootstrap": killedDuringBootstrap(1),
	})
}

func TestLongResizes(t *testing.T) {
	skipUnlessSlow(t)
	k := startKubernetes(t, testcluster.Options{}, "a", "b", "c")
	// One at a time, so that the stalls they report are their own.
	t.Run("tour", func(t *testing.T) { tour(k.newRelease(t)) })
	t.Run("members killed", func(t *testing.T) { tourWithMembersKilled(k.newRelease(t)) })
	t.Run("topoform killed", func(t *testing.T) { tourWithTopoformKilled(k.newRelease(t)) })
}

func upAndDown(r *release) {
	r.apply(1)
	founder := r.pod("etcd-0").UID
	w := r.write()
	growth := []string{"add etcd-1 as a learner", "set replicas to 2", "promote etcd-1", "add etcd-2 as a learner", "set replicas to 3", "promote etcd-2"}
	r.says(r.run(1, chart("diff", 0)...), growth...)
	r.hasMembers(1, 0)
	r.says(r.apply(0), append(growth, "1 resized")...)
	r.hasMembers(3, 0)
	r.says(r.run(0, "status", "etcd"), "etcd-0", "etcd-1", "etcd-2")
	r.writesNothing(chart("apply", 0)...)

	r.apply(0, "--topology", "SingleReplica")
	r.hasMembers(3, 0)
	r.awaitEvictable("etcd-1")

	r.lead("etcd-2")
	kept := r.claimUID("etcd-2")
	r.says(r.apply(1), "move leadership to etcd-0", "remove member etcd-2", "set replicas to 2", "remove member etcd-1", "set replicas to 1")
	w.finish(1)
	if r.claimUID("etcd-2") != kept || r.pod("etcd-0").UID != founder {
		r.Error("resizing replaced a removed member's volume, or the founder's pod")
	}
	if _, err := r.Client.Typed.PolicyV1().PodDisruptionBudgets(r.namespace).Get(r.Context(), "etcd", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		r.Errorf("a lone member still has a budget: %v", err)
	}
}

// writesNothing runs topoform and checks the audit log.
func (r *release) writesNothing(args ...string) {
	r.Helper()
	before := len(r.Audit(r.T))
	r.run(0, args...)
	for _, request := range r.Audit(r.T)[before:] {
		if request.Writes() && request.Subresource != "portforward" && request.Namespace == r.namespace && strings.HasPrefix(request.UserAgent, "topoform") {
			r.Errorf("with nothing to do, topoform sent %s", request)
		}
	}
}

func (r *release) tryEviction(pod string) error {
	return r.pods.EvictV1(r.Context(), &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: pod}, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	})
}

// awaitEvictable checks that there is a budget, and that it lets one pod go.
func (r *release) awaitEvictable(pod string) {
	r.Helper()
	r.awaitDisruptions(1)
	check(r.T, r.tryEviction(pod))
}

func (r *release) awaitDisruptions(allowed int32) {
	r.Helper()
	testcluster.Eventually(r.T, func() error {
		budget, err := r.Client.Typed.PolicyV1().PodDisruptionBudgets(r.namespace).Get(r.Context(), "etcd", metav1.GetOptions{})
		if err == nil && (budget.Status.DisruptionsAllowed != allowed || budget.Status.ExpectedPods != *r.statefulSet().Spec.Replicas) {
			return errors.New(budget.Status.String())
		}
		return err
	})
}

var tourSizes = []int{3, 5, 3, 1, 3}

func tour(r *release) {
	r.apply(1)
	w := r.write()
	r.apply(3)
	r.apply(5)
	r.awaitEvictable("etcd-0")
	r.lead("etcd-4")
	r.says(r.apply(3), "move leadership to etcd-0", "remove member etcd-4", "set replicas to 4", "remove member etcd-3", "set replicas to 3")
	r.apply(1)
	former, spare, id := r.claimUID("etcd-1"), r.claimUID("etcd-4"), r.status("etcd-0").Header.MemberId
	r.says(r.apply(3), "delete the volume that etcd-1 had", "add etcd-1", "delete the volume that etcd-2 had", "add etcd-2")
	w.finish(3)
	if r.claimUID("etcd-1") == former || r.claimUID("etcd-4") != spare || r.status("etcd-0").Header.MemberId != id {
		r.Error("growing again must replace the volumes of the ordinals it uses, and nothing else")
	}
}

var stepLine = regexp.MustCompile(`etcd:? +(wrote the record|set replicas to|add etcd|promote etcd|move leadership|remove member|delete the volume|restart etcd)[^;]*$`)

// applyAnd calls react after each step of an apply, until it returns false and the apply is killed. It
// reports whether the apply ran to its end.
func (r *release) applyAnd(members int, react func(step string) bool) bool {
	r.Helper()
	// Writing the record is the one step that is not printed.
	configMaps := r.Client.Typed.CoreV1().ConfigMaps(r.namespace)
	since := must(configMaps.List(r.Context(), metav1.ListOptions{}))(r.T).ResourceVersion
	records := must(configMaps.Watch(r.Context(), metav1.ListOptions{FieldSelector: "metadata.name=etcd-members", ResourceVersion: since}))(r.T)
	defer records.Stop()

	cmd := r.command(chart("apply", members)...)
	output := bufio.NewScanner(must(cmd.StderrPipe())(r.T))
	check(r.T, cmd.Start())
	lines := make(chan string, 1000)
	go func() {
		defer close(lines)
		for output.Scan() {
			lines <- output.Text()
		}
	}()
	for {
		line := "etcd: wrote the record"
		select {
		case <-records.ResultChan():
		case printed, more := <-lines:
			line = printed
			if !more {
				check(r.T, cmd.Wait())
				return true
			}
		}
		r.Log(line)
		if stepLine.MatchString(line) && !react(line) {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			return false
		}
	}
}

func tourWithTopoformKilled(r *release) {
	r.apply(1)
	w := r.write()
	kills := 0
	for _, members := range tourSizes {
		for !r.applyAnd(members, func(string) bool { return false }) {
			kills++
			w.progresses()
		}
		r.hasMembers(members, 0)
	}
	w.finish(3)
	r.Logf("topoform was killed %d times", kills)
	if kills < 30 {
		r.Error("that is too few for a kill at each step")
	}
}

func tourWithMembersKilled(r *release) {
	r.apply(1)
	w := r.write()
	victims := [][2]string{
		{"add etcd-2", "etcd-1"},           // one of two voters
		{"add etcd-3", "etcd-0"},           // the founder
		{"remove member etcd-4", "etcd-3"}, // the next to go
		{"remove member etcd-2", "etcd-0"}, // the one to stay
		{"promote etcd-1", "etcd-1"},       // a new voter
	}
	for i, members := range tourSizes {
		killed := false
		r.applyAnd(members, func(step string) bool {
			if !killed && strings.Contains(step, victims[i][0]) {
				r.signal(syscall.SIGKILL, victims[i][1])
				killed = true
			}
			return true
		})
		r.hasMembers(members, 0)
		if !killed {
			r.Fatalf("there was no step %q", victims[i][0])
		}
	}
	w.finish(3)
}

func firstMemberLosesItsVolume(r *release) {
	r.apply(3)
	w := r.write()
	former := r.status("etcd-0").Header.MemberId

	r.signal(syscall.SIGSTOP, "etcd-1", "etcd-2")
	check(r.T, r.claims.Delete(r.Context(), "data-etcd-0", metav1.DeleteOptions{}))
	check(r.T, r.pods.Delete(r.Context(), "etcd-0", *metav1.NewDeleteOptions(1)))
	r.awaitRefusalToStart("etcd-0")
	r.signal(syscall.SIGCONT, "etcd-1", "etcd-2")
	w.progresses()

	r.says(r.apply(3), "remove member etcd-0: it has lost its data", "add etcd-0 as a learner", "promote etcd-0", "1 with members repaired")
	w.finish(3)
	if r.status("etcd-0").Header.MemberId == former {
		r.Error("the member came back under its old ID")
	}
}

func (r *release) awaitRefusalToStart(pod string) {
	r.Helper()
	r.awaitPod(pod, "refusing to start", func(pod *corev1.Pod) bool {
		for _, container := range pod.Status.ContainerStatuses {
			exit := container.LastTerminationState.Terminated
			return exit != nil && strings.Contains(exit.Message, "couldn't find local name") && !testkubelet.Ready(pod)
		}
		return false
	})
}
