package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/render/fit"
)

// workloadOf has a container whose image is the value of that name. spec, pod and container add fields, each with a comma.
func workloadOf(kind, spec, pod, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {%s selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%s containers: [{%s name: main, image: "{{ .Values.image | default "one" }}"}]}}}}`,
		kind, spec, pod, container)
}

func deployment(spec, pod, container string) string {
	return workloadOf("Deployment", spec, pod, container)
}

const (
	privileged = "securityContext: {privileged: true},"
	fromEnv    = "envFrom: [{configMapRef: {name: settings}}],"
	oneAtATime = "strategy: {rollingUpdate: {maxUnavailable: 1}},"
)

func quota(hard string) string {
	return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: budget}, spec: {hard: {" + hard + "}}}"
}

// wantEffects expects a diff to name just these effects, in this order.
func (f *fixture) wantEffects(want string, set ...string) *Preview {
	f.Helper()
	preview := f.diff(set...)
	var names []string
	for _, effect := range preview.Effects {
		names = append(names, string(effect.Name))
	}
	if got := strings.Join(names, " "); got != want {
		f.Fatalf("the effects are %q, want %q: %v", got, want, preview.Effects)
	}
	return preview
}

func (f *fixture) pods(keep func(corev1.Pod) bool) []corev1.Pod {
	f.Helper()
	list, err := f.cluster.Client.Typed.CoreV1().Pods(f.spec.Namespace).List(f.Context(), metav1.ListOptions{})
	f.must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !keep(pod) })
}

func hasCondition(kind corev1.PodConditionType, status corev1.ConditionStatus) func(corev1.Pod) bool {
	return func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
	}
}

func (f *fixture) readyPods() string {
	var names []string
	for _, pod := range f.pods(hasCondition(corev1.PodReady, corev1.ConditionTrue)) {
		names = append(names, string(pod.UID))
	}
	return strings.Join(names, " ")
}

func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	testcluster.Eventually(f, func() error {
		if !holds() {
			return errors.New("still not so: " + what)
		}
		return nil
	})
}

// rollOutFully applies, and fails the test unless every pod comes up.
func (f *fixture) rollOutFully(set ...string) {
	f.Helper()
	f.spec.Wait, f.spec.Timeout = nil, 2*time.Minute
	f.apply(set...)
	f.spec.Wait = new(false)
}

// awaitRefusal waits until a controller has failed to create a pod, in these words.
func (f *fixture) awaitRefusal(words string) {
	f.Helper()
	f.await("a controller is refused with "+words, func() bool {
		events, err := f.cluster.Client.Typed.CoreV1().Events(f.spec.Namespace).List(f.Context(), metav1.ListOptions{})
		f.must(err)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "FailedCreate" && strings.Contains(e.Message, words) })
	})
}

func (f *fixture) awaitUnschedulable() {
	f.Helper()
	f.await("the scheduler gives up", func() bool { return len(f.pods(hasCondition(corev1.PodScheduled, corev1.ConditionFalse))) > 0 })
}

func (f *fixture) enforce(level string) {
	f.Helper()
	patch := fmt.Sprintf(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":%q}}}`, level)
	_, err := f.cluster.Client.Typed.CoreV1().Namespaces().Patch(f.Context(), f.spec.Namespace, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	f.must(err)
}

// awaitQuota waits until the quota's controller has counted so many pods.
func (f *fixture) awaitQuota(pods int64) {
	f.Helper()
	f.await("the quota is up to date", func() bool {
		live, err := f.cluster.Client.Typed.CoreV1().ResourceQuotas(f.spec.Namespace).Get(f.Context(), "budget", metav1.GetOptions{})
		f.must(err)
		return len(live.Status.Hard) > 0 && live.Status.Used.Pods().Value() == pods
	})
}

// TestEffectsComeTrue asks diff what will happen, applies, and sees what the real controllers and scheduler do.
func TestEffectsComeTrue(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true, Flags: map[string]string{"disable-admission-plugins": ""}})
	c.AddNode(t, "a", "disk=ssd")
	c.AddNode(t, "b")
	c.AddNode(t, "reserved", "gpu=yes")
	taint := []byte(`{"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]}}`)
	if _, err := c.Client.Typed.CoreV1().Nodes().Patch(t.Context(), "reserved", types.MergePatchType, taint, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	testkubelet.Start(t, c.Client, nil).Script(func(pod *corev1.Pod) testkubelet.Outcome {
		if pod.Spec.Containers[0].Image == "slow" {
			return testkubelet.Outcome{State: testkubelet.Stalled}
		}
		return testkubelet.Outcome{}
	})
	play := func(name string, scenario func(*fixture), templates ...string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixtureOn(t, c, templates...)
			f.await("the namespace has its account", func() bool {
				_, err := c.Client.Typed.CoreV1().ServiceAccounts(f.spec.Namespace).Get(t.Context(), "default", metav1.GetOptions{})
				return err == nil
			})
			scenario(f)
		})
	}
	playRestarts(play)
	playOutages(play)
	playStaleConfig(play)
	playAdmission(play)
	playQuota(play)
	playPlacement(play)
}

type player func(name string, scenario func(*fixture), templates ...string)

func playRestarts(play player) {
	play("restarts", func(f *fixture) {
		f.rollOutFully()
		before := f.readyPods()
		f.chart(deployment("minReadySeconds: 0, revisionHistoryLimit: 3,", "dnsPolicy: ClusterFirst,", "resources: {limits: {cpu: 1}},"))
		f.wantEffects("")
		f.rollOutFully()
		equal(f, "the pods", f.readyPods(), before)

		f.wantEffects("restarts", "image=two")
		f.rollOutFully("image=two")
		f.await("the old pod is gone", func() bool { return !strings.Contains(f.readyPods(), before) })
	}, deployment("", "", "resources: {limits: {cpu: 1000m}},"))
}

func playOutages(play player) {
	for name, test := range map[string]struct {
		template string
		outage   bool
	}{
		"Recreate":                      {deployment("replicas: 2, strategy: {type: Recreate},", "", ""), true},
		"one replica that may go":       {deployment(oneAtATime, "", ""), true},
		"one replica with a surge":      {deployment("", "", ""), false},
		"a StatefulSet of one":          {workloadOf("StatefulSet", "", "", ""), true},
		"a StatefulSet of two":          {workloadOf("StatefulSet", "replicas: 2,", "", ""), false},
		"a DaemonSet that has one node": {workloadOf("DaemonSet", "", "nodeSelector: {disk: ssd},", ""), true},
		"a DaemonSet that has two":      {workloadOf("DaemonSet", "", "", ""), false},
	} {
		play("outage/"+name, func(f *fixture) {
			f.rollOutFully()
			f.wantEffects(map[bool]string{true: "outage restarts", false: "restarts"}[test.outage], "image=slow")
			// New pods never get ready, so the rollout stays at its lowest point.
			f.apply("image=slow")
			f.await("a new pod is there", func() bool {
				return len(f.pods(func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == "slow" && pod.Spec.NodeName != "" })) > 0
			})
			if test.outage {
				f.await("no pod is ready", func() bool { return f.readyPods() == "" })
				return
			}
			time.Sleep(time.Second)
			equal(f, "a pod is ready", f.readyPods() != "", true)
		}, test.template)
	}
}

func playStaleConfig(play player) {
	play("stale-config", func(f *fixture) {
		f.rollOutFully("value=a")
		before := f.readyPods()
		f.wantEffects("stale-config", "value=b")
		f.rollOutFully("value=b")
		equal(f, "the pods", f.readyPods(), before)
	}, settings, deployment("", "", fromEnv))

	play("stale-config/cured by fit", func(f *fixture) {
		f.spec.Fit = []fit.Rule{{Target: "Deployment/web", With: []fit.Adjustment{fit.Restart}}}
		f.rollOutFully("password=first-Hunter2")
		before := f.readyPods()
		f.spec.Fit = append(f.spec.Fit, fit.Rule{Target: "Deployment/*", With: []fit.Adjustment{fit.Restart}})
		equal(f, "changes from a second rule", len(f.diff("password=first-Hunter2").Changes), 0)

		f.wantEffects("restarts", "password=second-Hunter2")
		f.rollOutFully("password=second-Hunter2")
		f.await("the old pod is gone", func() bool { return !strings.Contains(f.readyPods(), before) })
	}, login("{{ .Values.password }}"), deployment("", "", "envFrom: [{secretRef: {name: login}}],"))
}

func playAdmission(play player) {
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}"
	play("pod-refused/Pod Security", func(f *fixture) {
		f.enforce("baseline")
		f.await("diff sees the refusal", func() bool { return f.diff().Refusal() != nil })
		f.wantEffects("pod-refused")
		var err error
		equal(f, "writes", len(f.writes(func() { _, err = f.try() })), 0)
		f.wantError(err, "refused, with nothing written", "Deployment/web", `violates PodSecurity "baseline:latest"`, "(pod-refused)")

		f.spec.Waive = []Waiver{{Target: "Deployment/web", Rules: []string{"pod-refused"}}}
		f.apply()
		f.awaitRefusal("violates PodSecurity")
	}, account, deployment("", "serviceAccountName: web,", privileged))

	play("pod-refused/a pod that meets the level", func(f *fixture) {
		f.enforce("baseline")
		f.wantEffects("")
		f.rollOutFully()
	}, account, deployment("", "serviceAccountName: web,", ""))

	const limits = `{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, max: {cpu: {{ .Values.max }} }}]}}`
	play("pod-refused/a LimitRange, until the plan raises it", func(f *fixture) {
		f.apply("max=1")
		f.await("diff sees the refusal", func() bool { return f.diff("max=1", "on=1").Refusal() != nil })
		f.must(f.diff("max=2", "on=1").Refusal())
		f.rollOutFully("max=2", "on=1")
	}, limits, when("on", deployment("", "", "resources: {limits: {cpu: 2}},")))

	play("missing-reference", func(f *fixture) {
		f.wantEffects("missing-reference")
		f.apply()
		equal(f, "warnings", f.count("ServiceAccount/web, which is neither in the release nor on the cluster"), 1)
		f.awaitRefusal("error looking up service account")
	}, deployment("", "serviceAccountName: web,", ""))

	play("missing-reference/what is there already, or optional", func(f *fixture) {
		f.createByHand(account)
		f.wantEffects("")
		f.rollOutFully()
	}, deployment("", "serviceAccountName: web,", "envFrom: [{secretRef: {name: none, optional: true}}],"))
}

func playQuota(play player) {
	for name, test := range map[string]struct {
		hard, strategy string
		stalls         bool
	}{
		"no room for the surge":      {"pods: 2", "", true},
		"no processor for the surge": {"pods: 9, requests.cpu: 2500m", "", true},
		"room for one more":          {"pods: 3, requests.cpu: 3", "", false},
		"an old pod that makes way":  {"pods: 2", oneAtATime, false},
	} {
		play("pod-refused/quota with "+name, func(f *fixture) {
			f.createByHand(quota(test.hard))
			f.awaitQuota(0)
			f.rollOutFully()
			f.awaitQuota(2)
			if !test.stalls {
				f.wantEffects("restarts", "image=two")
				f.rollOutFully("image=two")
				return
			}
			f.must(f.wantEffects("pod-refused restarts", "image=two").Refusal())
			f.apply("image=two")
			f.awaitRefusal("exceeded quota")
			equal(f, "new pods", len(f.pods(func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == "two" })), 0)
		}, deployment("replicas: 2,"+test.strategy, "", "resources: {limits: {cpu: 1}},"))
	}
}

func playPlacement(play player) {
	const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}},"
	for name, test := range map[string]struct{ fails, runs, words string }{
		"a selector": {deployment("", "nodeSelector: {disk: tape},", ""), deployment("", "nodeSelector: {disk: ssd},", ""), "nodeSelector disk=tape"},
		"a taint": {deployment("", `nodeSelector: {gpu: "yes"},`, ""),
			deployment("", `nodeSelector: {gpu: "yes"}, tolerations: [{key: gpu, operator: Exists}],`, ""), "gpu:NoSchedule on reserved"},
		"size": {deployment("", "", "resources: {limits: {memory: 300Gi}},"), deployment("", "", "resources: {limits: {memory: 30Gi}},"),
			"300Gi of memory, and no node that it may use has more than 256Gi"},
		"anti-affinity": {deployment("replicas: 3,", apart, ""), deployment("replicas: 2,", apart, ""), "only 2 can take them"},
	} {
		play("cannot-schedule/"+name, func(f *fixture) {
			f.wantError(errors.New(f.wantEffects("cannot-schedule").Effects[0].Message), test.words)
			f.apply()
			f.awaitUnschedulable()
		}, test.fails)
		play("cannot-schedule/not for "+name, func(f *fixture) {
			f.wantEffects("")
			f.rollOutFully()
		}, test.runs)
	}
}
