package health

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/manifest"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// subject is one object on a real apiserver.
type subject struct {
	*testing.T
	client dynamic.ResourceInterface
	name   string
}

func create(t *testing.T, c *testcluster.Cluster, namespace, source string) subject {
	t.Helper()
	wanted := object(t, source)
	resource, _ := meta.UnsafeGuessKindToResource(wanted.GroupVersionKind())
	client := dynamic.NewForConfigOrDie(c.Config).Resource(resource).Namespace(namespace)
	if _, err := client.Create(t.Context(), &wanted.Unstructured, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	return subject{t, client, wanted.GetName()}
}

func (s subject) patch(source string, subresource ...string) {
	s.Helper()
	patch, _ := object(s, source).MarshalJSON()
	if _, err := s.client.Patch(s.Context(), s.name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...); err != nil {
		s.Fatal(err)
	}
}

// becomes waits for a verdict, and returns the object that had it.
func (s subject) becomes(want string) (live *manifest.Object) {
	s.Helper()
	testcluster.Eventually(s, func() error {
		read, err := s.client.Get(s.Context(), s.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		live = manifest.New(read.Object)
		if got := new(Judge).Verdict(live, Hints{}); !matches(got, want) {
			return fmt.Errorf("got %s, want %s; the status is %v", summary(got), want, live.Field("status"))
		}
		return nil
	})
	return live
}

func (s subject) wantCount(live *manifest.Object, field string, want int64) {
	s.Helper()
	if got := statusCount(live, field); got != want {
		s.Errorf("status.%s is %d, want %d", field, got, want)
	}
}

func TestAgainstRealControllers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true})
	c.AddNode(t, "node")
	testkubelet.Start(t, c.Client, nil).Script(func(pod *corev1.Pod) testkubelet.Outcome {
		states := map[string]testkubelet.State{"stall": testkubelet.Stalled, "crash": testkubelet.Crashing}
		return testkubelet.Outcome{State: states[pod.Spec.Containers[0].Image]}
	})
	template := func(image string) string {
		return "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: " + image + "}]}}"
	}
	app := func(kind, image, spec string) string {
		return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: a}, spec: {selector: {matchLabels: {app: a}}, " + template(image) + ", " + spec + "}}"
	}
	job := func(image, spec string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: " + image + "}]}}, " + spec + "}}"
	}
	update := "spec: {" + template("two") + "}"

	for _, test := range []struct {
		name, object string
		steps        func(subject)
	}{
		// https://github.com/fluxcd/flux2/issues/2078
		{"DaemonSet under OnDelete", app("DaemonSet", "one", "updateStrategy: {type: OnDelete}"), func(s subject) {
			s.wantCount(s.becomes("Healthy"), "numberAvailable", 1)
			s.patch(update)
			s.wantCount(s.becomes("Healthy"), "updatedNumberScheduled", 0)
		}},
		// https://github.com/argoproj/argo-cd/issues/11603
		{"suspended Job", job("one", "suspend: true"), func(s subject) {
			s.becomes("Unknown: it is suspended")
			s.patch("spec: {suspend: false}")
			s.wantCount(s.becomes("Healthy"), "succeeded", 1)
		}},
		// https://github.com/kubernetes-sigs/lws/pull/705
		{"StatefulSet with minReadySeconds", app("StatefulSet", "one", "minReadySeconds: 3600"), func(s subject) {
			s.wantCount(s.becomes("Progressing: Available: 0/1"), "readyReplicas", 1)
			s.patch("spec: {minReadySeconds: 1}")
			s.becomes("Healthy")
		}},
		{"partition and start ordinal", app("StatefulSet", "one", "replicas: 3, ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 2}}"), func(s subject) {
			s.becomes("Healthy")
			s.patch(update)
			s.wantCount(s.becomes("Healthy"), "updatedReplicas", 1)
		}},
		{"paused Deployment", app("Deployment", "one", "paused: true"), func(s subject) {
			s.wantCount(s.becomes("Healthy"), "replicas", 0)
			s.patch("spec: {paused: false}")
			s.wantCount(s.becomes("Healthy"), "availableReplicas", 1)
			s.patch("spec: {paused: true, " + template("two") + "}")
			s.wantCount(s.becomes("Healthy"), "updatedReplicas", 0)
		}},
		{"Deployment that recovers", app("Deployment", "stall", "progressDeadlineSeconds: 1"), func(s subject) {
			s.becomes("Failed: Progress deadline exceeded")
			s.patch(update)
			s.becomes("Healthy")
		}},
		{"ReplicaSet with a new label", app("ReplicaSet", "one", ""), func(s subject) {
			s.becomes("Healthy")
			s.patch("spec: {template: {metadata: {labels: {version: two}}}}")
			s.wantCount(s.becomes("Healthy"), "fullyLabeledReplicas", 0)
		}},
		{"ReplicationController", "{apiVersion: v1, kind: ReplicationController, metadata: {name: a}, spec: {" + template("stall") + "}}", func(s subject) {
			s.becomes("Progressing: Ready: 0/1")
			s.patch("spec: {replicas: 0}")
			s.becomes("Healthy")
		}},
		{"running Job", job("stall", ""), func(s subject) { s.becomes("Progressing: not complete: 1 active") }},
		{"failing Job", job("crash", "backoffLimit: 0"), func(s subject) { s.becomes("Failed for good: Job Failed: BackoffLimitExceeded") }},
		{"Pod that may not restart", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {restartPolicy: Never, containers: [{name: app, image: crash}]}}", func(s subject) {
			s.becomes("Failed for good: the pod failed: container app exited with 1")
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.steps(create(t, c, c.Namespace(t), test.object))
		})
	}

	// https://github.com/GoogleCloudPlatform/metacontroller/issues/176
	for kind, subresources := range map[string][]string{"Plain": nil, "Split": {"status"}} {
		t.Run("generations of a "+kind+" resource", func(t *testing.T) {
			t.Parallel()
			create(t, c, "", definition(kind, subresources)).becomes("Healthy")
			s := create(t, c, c.Namespace(t), "{apiVersion: example.com/v1, kind: "+kind+", metadata: {name: a}, spec: {size: 1}, status: {phase: New}}")
			s.patch("status: {observedGeneration: 1}", subresources...)
			s.becomes("Healthy")
			s.patch("spec: {size: 2}")
			s.becomes(notSeen)
		})
	}
}

func definition(kind string, subresources []string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]s}, versions: [{name: v1, served: true, storage: true,
    subresources: {%[3]s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		strings.ToLower(kind)+"s", kind, strings.Repeat("status: {}", len(subresources)))
}
