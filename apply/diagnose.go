package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

const (
	diagnosisTimeout   = 5 * time.Second
	maxDiagnosedPods   = 2
	maxDiagnosedEvents = 4
	failureLogLines    = 10
	// successLogLines applies to a hook that succeeded and whose log was requested.
	successLogLines = 1000
)

// diagnosis collects what a user would look up about an unhealthy object: events, pod states and logs. Anything that
// cannot be read is left out.
type diagnosis struct {
	*Applier
	text strings.Builder
}

// diagnose explains why an object is unhealthy. Each line is indented and starts with a line break. The caller must
// mask the result.
func (a *Applier) diagnose(ctx context.Context, object *manifest.Object) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTimeout)
	defer cancel()
	d := diagnosis{Applier: a}
	if failure := health.Condition(object, "ReplicaFailure"); failure != nil {
		d.addLine(1, "%v", failure["message"])
	}
	if object.ID().GroupKind() != kindPod {
		d.addEvents(ctx, 1, object.ID())
	}
	pods := filter(d.listPods(ctx, object), health.Unready)
	for _, pod := range pods[:min(len(pods), maxDiagnosedPods)] {
		d.addPod(ctx, pod)
	}
	return d.text.String()
}

// hookLogs returns the logs of a finished hook's pods, formatted like the result of [Applier.diagnose].
func (a *Applier) hookLogs(ctx context.Context, hook *manifest.Object) string {
	d := diagnosis{Applier: a}
	for _, pod := range d.listPods(ctx, hook) {
		maskable := d.learnPodSecrets(ctx, pod)
		for _, container := range pod.Status.ContainerStatuses {
			d.addLine(1, "Pod/%s, container %s", pod.Name, container.Name)
			d.addLogs(ctx, pod, container, maskable, successLogLines)
		}
	}
	return d.text.String()
}

func (d *diagnosis) addLine(depth int, format string, args ...any) {
	fmt.Fprintf(&d.text, "\n%s%s", strings.Repeat("  ", depth), fmt.Sprintf(format, args...))
}

func (d *diagnosis) addPod(ctx context.Context, pod corev1.Pod) {
	d.addLine(1, "Pod/%s: %s", pod.Name, pod.Status.Phase)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			d.addLine(2, "%s: %s", c.Reason, c.Message)
		}
	}
	d.addEvents(ctx, 2, manifest.ID{Kind: kindPod.Kind, Namespace: pod.Namespace, Name: pod.Name})
	maskable := d.learnPodSecrets(ctx, pod)
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch state := container.State; {
		case container.Ready || state.Terminated != nil && state.Terminated.ExitCode == 0:
			continue
		case state.Waiting != nil:
			d.addLine(2, "container %s: %s", container.Name, strings.TrimSpace(state.Waiting.Reason+" "+state.Waiting.Message))
		case state.Terminated != nil:
			d.addLine(2, "container %s: exited with %d", container.Name, state.Terminated.ExitCode)
		default:
			d.addLine(2, "container %s: running, not ready", container.Name)
		}
		d.addLogs(ctx, pod, container, maskable, failureLogLines)
	}
}

// learnPodSecrets reads every Secret that the pod uses, including those of other releases, so that their values are
// masked in the pod's log. It reports whether all of them could be read.
func (d *diagnosis) learnPodSecrets(ctx context.Context, pod corev1.Pod) bool {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod.Spec)
	resource, _ := d.API.Resource(kindSecret.WithVersion("v1"))
	return err == nil && forEach(ctx, secretNames(spec), func(name string) error {
		_, err := d.getObject(ctx, resource, manifest.ID{Namespace: pod.Namespace, Name: name})
		return cluster.IgnoreNotFound(err)
	}) == nil
}

// secretNames returns the names of the Secrets that a decoded pod spec refers to.
func secretNames(node any) []string {
	var names []string
	for _, item := range untyped.List(node) {
		names = append(names, secretNames(item)...)
	}
	for key, value := range untyped.Map(node) {
		name, named := cmp.Or(untyped.Map(value)["secretName"], untyped.Map(value)["name"]).(string)
		if named && (key == "secret" || key == "secretRef" || key == "secretKeyRef") {
			names = append(names, name)
		}
		names = append(names, secretNames(value)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (d *diagnosis) addEvents(ctx context.Context, depth int, id manifest.ID) {
	selector := fields.Set{"involvedObject.kind": id.Kind, "involvedObject.name": id.Name, "type": corev1.EventTypeWarning}
	list, err := d.Cluster.Typed.CoreV1().Events(id.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return
	}
	events := list.Items
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, event := range events[max(0, len(events)-maxDiagnosedEvents):] {
		d.addLine(depth, "event %s: %s", event.Reason, event.Message)
	}
}

func (d *diagnosis) addLogs(ctx context.Context, pod corev1.Pod, container corev1.ContainerStatus, maskable bool, lines int64) {
	if !maskable {
		d.addLine(3, "its log is not shown: it could quote a Secret that you may not read")
		return
	}
	logs, err := d.Cluster.Typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: container.Name,
		Previous:  container.State.Waiting != nil && container.RestartCount > 0,
		TailLines: &lines,
	}).DoRaw(ctx)
	if err != nil {
		return
	}
	for line := range strings.Lines(string(logs)) {
		d.addLine(3, "| %s", strings.TrimRight(line, "\r\n"))
	}
}
