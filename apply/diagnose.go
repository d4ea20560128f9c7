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
	diagnosisTime = 5 * time.Second
	shownPods     = 2
	shownEvents   = 4
	shownLogLines = 10
	// askedLogLines are shown of a hook that has succeeded, and asks for that.
	askedLogLines = 1000
)

// diagnosis gathers what a person would look up next. Whatever it may not read, it leaves out.
type diagnosis struct {
	*Applier
	text strings.Builder
}

// diagnose explains an unhealthy object in indented lines, each after a line break. The caller masks them.
func (a *Applier) diagnose(ctx context.Context, object *manifest.Object) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTime)
	defer cancel()
	d := diagnosis{Applier: a}
	if failure := health.Condition(object, "ReplicaFailure"); failure != nil {
		d.line(1, "%v", failure["message"])
	}
	if object.ID().GroupKind() != kindPod {
		d.events(ctx, 1, object.ID())
	}
	pods := filter(d.podsOf(ctx, object), health.Unready)
	for _, pod := range pods[:min(len(pods), shownPods)] {
		d.pod(ctx, pod)
	}
	return d.text.String()
}

// logsOf returns what the pods of a finished hook wrote, in the form of [Applier.diagnose].
func (a *Applier) logsOf(ctx context.Context, hook *manifest.Object) string {
	d := diagnosis{Applier: a}
	for _, pod := range d.podsOf(ctx, hook) {
		maskable := d.readSecretsOf(ctx, pod)
		for _, container := range pod.Status.ContainerStatuses {
			d.line(1, "Pod/%s, container %s", pod.Name, container.Name)
			d.logs(ctx, pod, container, maskable, askedLogLines)
		}
	}
	return d.text.String()
}

func (d *diagnosis) line(depth int, format string, args ...any) {
	fmt.Fprintf(&d.text, "\n%s%s", strings.Repeat("  ", depth), fmt.Sprintf(format, args...))
}

func (d *diagnosis) pod(ctx context.Context, pod corev1.Pod) {
	d.line(1, "Pod/%s: %s", pod.Name, pod.Status.Phase)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			d.line(2, "%s: %s", c.Reason, c.Message)
		}
	}
	d.events(ctx, 2, manifest.ID{Kind: kindPod.Kind, Namespace: pod.Namespace, Name: pod.Name})
	maskable := d.readSecretsOf(ctx, pod)
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch state := container.State; {
		case container.Ready || state.Terminated != nil && state.Terminated.ExitCode == 0:
			continue
		case state.Waiting != nil:
			d.line(2, "container %s: %s", container.Name, strings.TrimSpace(state.Waiting.Reason+" "+state.Waiting.Message))
		case state.Terminated != nil:
			d.line(2, "container %s: exited with %d", container.Name, state.Terminated.ExitCode)
		default:
			d.line(2, "container %s: running, not ready", container.Name)
		}
		d.logs(ctx, pod, container, maskable, shownLogLines)
	}
}

// readSecretsOf reads the Secrets that a pod could print, the release's or not, so that they are masked.
func (d *diagnosis) readSecretsOf(ctx context.Context, pod corev1.Pod) bool {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod.Spec)
	resource, _ := d.API.Resource(kindSecret.WithVersion("v1"))
	return err == nil && each(ctx, secretNames(spec), func(name string) error {
		_, err := d.get(ctx, resource, manifest.ID{Namespace: pod.Namespace, Name: name})
		return cluster.IgnoreNotFound(err)
	}) == nil
}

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

func (d *diagnosis) events(ctx context.Context, depth int, id manifest.ID) {
	selector := fields.Set{"involvedObject.kind": id.Kind, "involvedObject.name": id.Name, "type": corev1.EventTypeWarning}
	list, err := d.Cluster.Typed.CoreV1().Events(id.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return
	}
	events := list.Items
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, event := range events[max(0, len(events)-shownEvents):] {
		d.line(depth, "event %s: %s", event.Reason, event.Message)
	}
}

func (d *diagnosis) logs(ctx context.Context, pod corev1.Pod, container corev1.ContainerStatus, maskable bool, lines int64) {
	if !maskable {
		d.line(3, "its log is not shown: it could quote a Secret that you may not read")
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
		d.line(3, "| %s", strings.TrimRight(line, "\r\n"))
	}
}
