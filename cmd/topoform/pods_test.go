package main

import (
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

// TestScriptWithPods runs testdata/pods on a cluster of one node, where a pod's image says how it fares.
func TestScriptWithPods(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true})
	c.AddNode(t, "node")
	var migrated sync.Map
	testkubelet.Start(t, c.Client, nil).Script(func(pod *corev1.Pod) testkubelet.Outcome {
		image := pod.Spec.Containers[0].Image
		if image == "migration" {
			migrated.Store(pod.Namespace, true)
		}
		_, hasSchema := migrated.Load(pod.Namespace)
		switch {
		case image == "doomed" && time.Since(pod.CreationTimestamp.Time) < 2*time.Second:
			return testkubelet.Outcome{State: testkubelet.Stalled}
		case image == "doomed", image == "crash", image == "needs-migration" && !hasSchema:
			return testkubelet.Outcome{State: testkubelet.Crashing, Log: "it went wrong\n"}
		default:
			return testkubelet.Outcome{Log: "all is well in " + pod.Name + "\n"}
		}
	})
	testscript.Run(t, scriptParams("testdata/pods", c))
}
