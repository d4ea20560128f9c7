package release

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// podWith makes a pod as a controller and a kubelet would.
func (f *fixture) podWith(metadata, status string) {
	f.createByHand(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: main, image: web}]}}`, metadata))
	name, _, _ := strings.Cut(metadata, ",")
	f.mergeInto("Pod/"+name, "status: {"+status+"}", "status")
}

const (
	crashLooping = "containerStatuses: [{name: main, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]"
	notPulled    = "containerStatuses: [{name: main, image: web, state: {waiting: {reason: ImagePullBackOff}}}]"
)

// waitUntilCancelled starts an apply that ends only with the test.
func (f *fixture) waitUntilCancelled() {
	f.spec.Wait = nil
	ctx, cancel := context.WithCancel(f.Context())
	prepared := f.prepare()
	outcome := inBackground(func() (*Result, error) { return f.runner.Apply(ctx, prepared, ApplyOptions{}) })
	f.Cleanup(func() {
		cancel()
		_, _ = outcome()
	})
}

func TestWhatIsWrongWithAPodShowsDuringTheWait(t *testing.T) {
	// Those in trouble come after many that are merely slow.
	f := newFixture(t, "{{ range untilStep 10 24 1 }}\n---\n"+strings.ReplaceAll(neverReady, " web}", ` "w{{ . }}" }`)+"\n{{ end }}")
	troubles := []struct{ status, words string }{
		{crashLooping, "container main is in CrashLoopBackOff: it exited with 3"},
		{"containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]", "container main ran out of memory"},
		{notPulled, "container main cannot pull web"},
		{`conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`, "cannot be placed"},
	}
	for i, trouble := range troubles {
		f.podWith(fmt.Sprintf("p%d, labels: {app: w2%[1]d}", i), trouble.status)
	}
	f.waitUntilCancelled()
	for i, trouble := range troubles {
		words := fmt.Sprintf("Pod/p%d: %s", i, trouble.words)
		f.awaitEvent(words)
		f.wantUnhealthy(words)
	}
}

func TestWhatIsWrongWithAHooksPodShowsDuringTheWait(t *testing.T) {
	f := newFixture(t, settings, `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}},
  spec: {manualSelector: true, selector: {matchLabels: {job: migrate}},
    template: {metadata: {labels: {job: migrate}}, spec: {restartPolicy: Never, containers: [{name: main, image: web}]}}}}`)
	f.podWith("first, labels: {job: migrate}", notPulled)
	f.waitUntilCancelled()
	f.awaitEvent("Job/migrate: waiting for the hook to finish; Pod/first: container main cannot pull web")
}

func TestABrokenPodIsDeletedOnlyUnderTheLockAndAsAPlannedStep(t *testing.T) {
	for _, breaks := range []string{"before the apply", "during its wait"} {
		t.Run(breaks, func(t *testing.T) {
			f := newFixture(t, strings.Replace(neverReady, "Deployment", "StatefulSet", 1))
			f.apply()
			var locked atomic.Bool
			f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method == http.MethodDelete {
					read, err := (&Runner{Cluster: f.cluster.Client}).store(f.spec.Namespace, f.spec.Name).Read(r.Context())
					locked.Store(err == nil && read.Holder() != "")
				}
				next.ServeHTTP(w, r)
			})
			breakPod := func() {
				f.podWith(fmt.Sprintf(`web-0, labels: {app: web, controller-revision-hash: bad},
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: web, controller: true, uid: %s}]`, f.uidOfLive("StatefulSet/web")), crashLooping)
				f.mergeInto("StatefulSet/web", "status: {observedGeneration: 1, replicas: 1, currentRevision: bad, updateRevision: good}", "status")
			}
			if breaks == "before the apply" {
				breakPod()
				f.wantPreviewed(f.diff(), "prune Pod/web-0: it is broken on an outdated template")
			}
			f.spec.Wait = nil
			outcome := f.startApply()
			if breaks == "during its wait" {
				f.awaitEvent("has not seen the latest change")
				breakPod()
			}
			f.awaitEvent("Pod/web-0: deleted")
			f.mergeInto("StatefulSet/web", "status: {readyReplicas: 1, availableReplicas: 1, updatedReplicas: 1, currentReplicas: 1, currentRevision: good}", "status")
			result, err := outcome()
			f.must(err)
			f.wantDone(result, "prune Pod/web-0")
			equal(f, "the lock was held", locked.Load(), true)
			f.wantHistory("1 install deployed")
		})
	}
}
