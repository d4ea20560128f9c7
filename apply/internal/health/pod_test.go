package health

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/manifest"
)

func TestPodTrouble(t *testing.T) {
	container := func(fields string) string { return "containerStatuses: [{name: app, image: 'web:2', " + fields + "}]" }
	const (
		backOff = "state: {waiting: {reason: CrashLoopBackOff}}, "
		crashed = "lastState: {terminated: {reason: Error, exitCode: 3, message: 'password: hunter2'}}"
	)
	for _, c := range []struct {
		status, want   string
		unready, stuck bool
	}{
		{"phase: Pending", "", true, false},
		{container("state: {waiting: {reason: ContainerCreating}}"), "", true, false},
		{container("state: {running: {}}"), "", true, false},
		{"conditions: [{type: Ready, status: 'True'}], " + container("ready: true, state: {running: {}}, "+crashed), "", false, false},
		{"phase: Succeeded, " + container("state: {terminated: {exitCode: 0}}"), "", false, false},
		{container(backOff + crashed), "container app is in CrashLoopBackOff: it exited with 3", true, true},
		{container("state: {running: {}}, " + crashed), "container app was restarted: it exited with 3", true, false},
		{
			container(backOff + "lastState: {terminated: {reason: OOMKilled, exitCode: 137}}"),
			"container app is in CrashLoopBackOff: it ran out of memory (OOMKilled)", true, true,
		},
		{container("state: {terminated: {reason: StartError, exitCode: 128}}"), "container app exited with 128 (StartError)", true, false},
		{
			container("state: {waiting: {reason: ErrImagePull, message: \"not\\nfound\"}}"),
			"container app cannot pull web:2: ErrImagePull: not found", true, true,
		},
		{
			container(`state: {waiting: {reason: CreateContainerConfigError, message: 'secret "db" not found'}}`),
			`container app cannot start: CreateContainerConfigError: secret "db" not found`, true, true,
		},
		{
			"initContainerStatuses: [{name: migrate, " + backOff + crashed + "}], " + container("state: {waiting: {reason: PodInitializing}}"),
			"container migrate is in CrashLoopBackOff: it exited with 3", true, true,
		},
		{
			"conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: 0/3 nodes are available}]",
			"cannot be placed: Unschedulable: 0/3 nodes are available", true, true,
		},
		{"phase: Failed, reason: Evicted, message: low on memory", "Evicted: low on memory", true, false},
	} {
		pod, err := manifest.As[corev1.Pod](object(t, "status: {"+c.status+"}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := PodTrouble(*pod); got != c.want || Unready(*pod) != c.unready || Stuck(*pod) != c.stuck {
			t.Errorf("%+v:\ngot %q, unready=%t, stuck=%t", c, got, Unready(*pod), Stuck(*pod))
		}
	}
}
