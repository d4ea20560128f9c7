package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestDeployment(t *testing.T) {
	const (
		seen      = "spec: {replicas: 2, progressDeadlineSeconds: 600}, status: {observedGeneration: 2, "
		paused    = "spec: {replicas: 2, paused: true}, status: {observedGeneration: 2, "
		all       = "replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, "
		available = "{type: Available, status: 'True'}"
		done      = "conditions: [" + available + ", {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}"
		late      = "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}"
	)
	check(t, &Judge{}, "apps/v1 Deployment", []row{
		{"new", "spec: {replicas: 0}, status: {}", notSeen},
		{"stale", "spec: {replicas: 2}, status: {observedGeneration: 1, " + all + done, notSeen},
		{"stale failure", "spec: {replicas: 2}, status: {observedGeneration: 1, " + late, notSeen},
		{"rolled out", seen + all + done, "Healthy"},
		{"rolling", seen + "replicas: 3, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2}", "Progressing: Updated: 1/2"},
		{"past its deadline", seen + late, "Failed: Progress deadline exceeded"},
		{"over quota", seen + "conditions: [{type: ReplicaFailure, status: 'True', message: exceeded quota}]}", "Progressing: Replicas: 0/2: exceeded quota"},
		{"created paused", paused + "}", "Healthy"},
		{"paused halfway", paused + "replicas: 3, updatedReplicas: 1, availableReplicas: 2, conditions: [" + available + "]}", "Healthy"},
		{"paused and down", paused + "replicas: 2, conditions: [{type: Available, status: 'False'}]}", "Progressing: Available: 0/2"},
		{"being deleted", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, " + paused + "}", "Progressing: it is being deleted"},
	})
}

func TestStatefulSet(t *testing.T) {
	set := func(spec, status string) string {
		return "spec: {replicas: 3, " + spec + "}, status: {observedGeneration: 2, currentRevision: a, updateRevision: b, " + status + "}"
	}
	const (
		rolling   = "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}"
		partition = "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}"
		onDelete  = "updateStrategy: {type: OnDelete}"
		ready     = "replicas: 3, readyReplicas: 3, "
	)
	check(t, &Judge{}, "apps/v1 StatefulSet", []row{
		{"rolling", set(rolling, ready+"updatedReplicas: 2"), "Progressing: updated: 2/3"},
		{"rolled out", set(rolling, ready+"updatedReplicas: 3"), "Healthy"},
		{"rolling without settings", set("updateStrategy: {type: RollingUpdate}", ready+"currentReplicas: 3"), "Progressing"},
		{"short of the partition", set(partition, ready), "Progressing: updated: 0/1"},
		{"at the partition", set(partition, ready+"updatedReplicas: 1"), "Healthy"},
		{"at the partition, from ordinal 5", set(partition+", ordinals: {start: 5}", ready+"updatedReplicas: 1"), "Healthy"},
		{"partition past the end", set("updateStrategy: {rollingUpdate: {partition: 9}}", ready), "Healthy"},
		{"OnDelete with old pods", set(onDelete, ready), "Healthy"},
		{"OnDelete, starting", set(onDelete, "replicas: 3, readyReplicas: 1"), "Progressing: Ready: 1/3"},
		{"OnDelete, shrinking", set(onDelete, "replicas: 4, readyReplicas: 4"), "Progressing: Pending termination: 1"},
		{"OnDelete, not ready for long", set(onDelete+", minReadySeconds: 9", ready), "Progressing: Available: 0/3"},
		{"not ready for long", set(rolling+", minReadySeconds: 9", ready+"updatedReplicas: 3, availableReplicas: 2"), "Progressing: Available: 2/3"},
		{"ready for long", set(rolling+", minReadySeconds: 9", ready+"updatedReplicas: 3, availableReplicas: 3"), "Healthy"},
	})
}

func TestDaemonSet(t *testing.T) {
	set := func(strategy, status string) string {
		return "spec: {updateStrategy: {type: " + strategy + "}}, status: {observedGeneration: 2, " + status + "}"
	}
	const up = "desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2, "
	check(t, &Judge{}, "apps/v1 DaemonSet", []row{
		{"new", "status: {desiredNumberScheduled: 0}", notSeen},
		{"on no node", set("RollingUpdate", "desiredNumberScheduled: 0"), "Healthy"},
		{"rolling", set("RollingUpdate", up+"numberAvailable: 2, updatedNumberScheduled: 1"), "Progressing: Updated: 1/2"},
		{"rolled out", set("RollingUpdate", up+"numberAvailable: 2, updatedNumberScheduled: 2"), "Healthy"},
		{"OnDelete with old pods", set("OnDelete", up+"numberAvailable: 2"), "Healthy"},
		{"OnDelete, starting", set("OnDelete", up+"numberAvailable: 1"), "Progressing: Available: 1/2"},
	})
}

func TestReplicaSetAndReplicationController(t *testing.T) {
	for _, kind := range []string{"apps/v1 ReplicaSet", "v1 ReplicationController"} {
		check(t, &Judge{}, kind, []row{
			{"new", "spec: {replicas: 2}, status: {replicas: 0}", notSeen},
			{"starting", "spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, readyReplicas: 1}", "Progressing: Ready: 1/2"},
			{"ready, with older labels", "spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, readyReplicas: 2}", "Healthy"},
			{"stopped", "spec: {replicas: 0}, status: {observedGeneration: 2}", "Healthy"},
		})
	}
}

func TestJob(t *testing.T) {
	const (
		deleted = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, "
		started = "status: {startTime: '2026-01-01T00:00:00Z', "
		failed  = started + "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded, message: too many}]}"
		done    = started + "conditions: [{type: Complete, status: 'True'}]}"
	)
	check(t, &Judge{}, "batch/v1 Job", []row{
		{"new", "status: {}", "Progressing: Job not started"},
		{"running", started + "active: 1, failed: 2}", "Progressing: not complete: 1 active, 0 succeeded, 2 failed"},
		{"stopping its other pods", started + "conditions: [{type: SuccessCriteriaMet, status: 'True'}]}", "Progressing"},
		{"complete", done, "Healthy"},
		{"failed", failed, "Failed for good: Job Failed: BackoffLimitExceeded: too many"},
		{"bound to fail", started + "conditions: [{type: FailureTarget, status: 'True', reason: DeadlineExceeded}]}", "Failed for good"},
		{"suspended", "spec: {suspend: true}", "Unknown: it is suspended"},
		{"suspended once complete", "spec: {suspend: true}, " + done, "Healthy"},
		{"without pods", "spec: {parallelism: 0}, " + started + "}", "Unknown"},
		{"complete and expiring", deleted + done, "Healthy"},
		{"failed and expiring", deleted + failed, "Failed for good"},
		{"deleted at work", deleted + started + "active: 1}", "Progressing: it is being deleted"},
	})
}

func TestOtherBuiltInKinds(t *testing.T) {
	check(t, &Judge{}, "v1 Pod", []row{
		{"pending", "status: {phase: Pending}", "Progressing"},
		{"ready", "spec: {restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}", "Healthy"},
		{"succeeded before a change", "status: {phase: Succeeded, observedGeneration: 1}", "Healthy"},
		{"failed", "status: {phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 3}}}]}", "Failed for good: the pod failed: container a exited with 3"},
		{"crashing", "status: {phase: Running, containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}}]}", "Failed: container a is in CrashLoopBackOff"},
	})
	check(t, &Judge{}, "apiregistration.k8s.io/v1 APIService", []row{
		{"unreachable", "status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}", "Progressing: it is not Available: no endpoints"},
		{"available", "status: {conditions: [{type: Available, status: 'True'}]}", "Healthy"},
	})
	check(t, &Judge{}, "apiextensions.k8s.io/v1 CustomResourceDefinition", []row{
		{"new", "status: {}", "Progressing"},
		{"established", "status: {conditions: [{type: Established, status: 'True'}]}", "Healthy"},
		{"in conflict", "status: {conditions: [{type: NamesAccepted, status: 'False', message: name in use}]}", "Failed: name in use"},
	})
	check(t, &Judge{}, "apps/v1 ControllerRevision", []row{{"which has no status", "revision: 1", "Healthy"}})
}

func TestClaim(t *testing.T) {
	for _, c := range []struct {
		object       string
		waits, asked bool
		want         string
	}{
		{"status: {phase: Bound}", true, false, "Healthy"},
		{"status: {phase: Pending}", false, true, "Progressing"},
		{"status: {phase: Pending}", true, true, "Healthy"},
		{"spec: {volumeName: a}, status: {phase: Pending}", true, false, "Progressing"},
		{"status: {phase: Lost}", true, false, "Failed: its volume is lost"},
	} {
		var asked bool
		got := new(Judge).Verdict(at(t, "v1 PersistentVolumeClaim", 0, c.object), Hints{BindsOnFirstUse: func() bool {
			asked = true
			return c.waits
		}})
		if !matches(got, c.want) || asked != c.asked {
			t.Errorf("%+v: got %s, asked=%t", c, summary(got), asked)
		}
	}
}

func TestDown(t *testing.T) {
	for _, c := range []struct {
		kind, object string
		want         bool
	}{
		{"apps/v1 Deployment", "spec: {replicas: 2}", true},
		{"apps/v1 StatefulSet", "spec: {replicas: 2}, status: {readyReplicas: 1}", true},
		{"apps/v1 Deployment", "spec: {replicas: 2}, status: {availableReplicas: 1}", false},
		{"apps/v1 Deployment", "spec: {replicas: 0}", false},
		{"example.com/v1 Deployment", "spec: {replicas: 2}", false},
	} {
		if got := Down(at(t, c.kind, 1, c.object)); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestCovers(t *testing.T) {
	judge := judgeOf(t, Expr{APIVersion: "v1", Kind: "Service", Current: "has(status.loadBalancer.ingress)"})
	for kind, want := range map[string]bool{
		"Deployment.apps": true, "ReplicationController": true, "Widget.example.com": true, "Service": true,
		"ConfigMap": false, "CronJob.batch": false, "ControllerRevision.apps": false,
	} {
		if got := judge.Covers(schema.ParseGroupKind(kind)); got != want {
			t.Errorf("%s: got %t", kind, got)
		}
	}
}
