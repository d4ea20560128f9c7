package release

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// verdict is the apiserver's answer to the dry run of one pod. Where it was admitted, Pods has it as it would be stored.
type verdict struct {
	effect.Pods

	answered bool
	refuser  refuser
	reason   string
}

// refuser is the part of admission that has refused a pod, or zero.
type refuser int

const (
	// someoneElse may answer a controller otherwise than it answers us: a webhook, a policy, or OpenShift's SCCs.
	someoneElse refuser = iota + 1
	podSecurity
	// limits is a LimitRange, or a quota that wants a request or a limit to be stated.
	limits
	fullQuota
)

// The apiserver gives all its own refusals one reason, Forbidden, so only their words tell them apart.
var ownRefusals = sync.OnceValue(func() map[refuser]*regexp.Regexp {
	return map[refuser]*regexp.Regexp{
		podSecurity: regexp.MustCompile(`^violates PodSecurity "`),
		limits:      regexp.MustCompile(`^\[?((minimum|maximum) \S+ usage|\S+ max limit to request ratio) per (Container|Pod) |^failed quota: `),
		fullQuota:   regexp.MustCompile(`^(exceeded quota: |insufficient quota )`),
	}
})

// podName matches what the apiserver puts before its reason. It has the name that was drawn for the dry run.
var podName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(pods|Pod) "[^"]*" is (forbidden|invalid): `)
})

func (c podCheck) admit(ctx context.Context, all []effect.Pods, seen *sightings) []verdict {
	verdicts, group := make([]verdict, len(all)), parallel.NewGroup(podRequests)
	var denied atomic.Bool
	for i, pods := range all {
		verdicts[i] = verdict{Pods: pods}
		if !pods.Starts() || seen.absent[namespaceID(pods.Pod.Namespace)] {
			continue
		}
		group.Go(func() error {
			if denied.Load() {
				return nil
			}
			answer, err := c.verdictOn(ctx, pods, seen)
			verdicts[i] = answer
			denied.CompareAndSwap(false, apierr.Classify(err) == apierr.Unauthorized)
			seen.failures.add("create pods as a dry run", err)
			return nil
		})
	}
	seen.failures.add("check pods", group.Wait())
	return verdicts
}

// verdictOn returns an error if the apiserver gives no verdict, and the user should know.
func (c podCheck) verdictOn(ctx context.Context, pods effect.Pods, seen *sightings) (verdict, error) {
	v := verdict{Pods: pods, answered: true}
	admitted, err := c.dryRunPod(ctx, c.withoutAbsent(pods, seen))
	switch kind := apierr.Classify(err); kind {
	case apierr.None:
		v.Pods = c.asAdmitted(ctx, pods, admitted, seen)
	case apierr.Forbidden, apierr.Invalid, apierr.PolicyDenied, apierr.WebhookDenied:
		v.refuser, v.reason = someoneElse, podName().ReplaceAllString(err.Error(), "")
		for who, words := range ownRefusals() {
			if kind == apierr.Forbidden && words.MatchString(v.reason) {
				v.refuser = who
			}
		}
	case apierr.NoNamespace, apierr.AwaitsController:
		v.answered = false
	default:
		return verdict{Pods: pods}, err
	}
	return v, nil
}

// asAdmitted gives the pods their defaults and sidecars. A quota compares new with old, so it needs both or neither.
func (c podCheck) asAdmitted(ctx context.Context, pods effect.Pods, admitted *corev1.Pod, seen *sightings) effect.Pods {
	if pods.Old != nil && len(seen.quotas) > 0 {
		old, err := c.dryRunPod(ctx, pods.Old)
		if err != nil {
			return pods
		}
		pods.Old = old
	}
	if class := pods.Pod.Spec.PriorityClassName; class != "" {
		admitted.Spec.PriorityClassName = class
	}
	pods.Pod = admitted
	return pods
}

// withoutAbsent leaves out an account or a class that does not exist yet. Admission would stop at that, and say nothing
// of the rest.
func (c podCheck) withoutAbsent(pods effect.Pods, seen *sightings) *corev1.Pod {
	pod := pods.Pod.DeepCopy()
	for _, ref := range pods.References {
		if action := c.action(ref.ID); action != apply.Create && action != apply.RunHook && !seen.absent[ref.ID] {
			continue
		}
		switch ref.Kind {
		case "ServiceAccount":
			pod.Spec.ServiceAccountName = ""
		case "PriorityClass":
			pod.Spec.PriorityClassName, pod.Spec.Priority, pod.Spec.PreemptionPolicy = "", nil, nil
		case "RuntimeClass":
			pod.Spec.RuntimeClassName = nil
		}
	}
	return pod
}

func (c podCheck) dryRunPod(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	admitted := &corev1.Pod{}
	err := c.Cluster.Typed.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Param("dryRun", metav1.DryRunAll).
		WarningHandlerWithContext(rest.NoWarnings{}). // The workload's own write gets the same.
		UseProtobufAsDefault().Body(pod).Do(ctx).Into(admitted)
	return admitted, err
}

// refusals blocks only where the controller is bound to get the same answer, and nothing in the plan could change it.
func (c podCheck) refusals(verdicts []verdict, seen *sightings) []Effect {
	var effects []Effect
	for _, v := range verdicts {
		if !v.Starts() {
			continue
		}
		reason, certain := c.refusalOf(v, seen)
		if reason == "" {
			continue
		}
		refused := Effect{Name: effect.PodRefused, Object: v.Object, Message: "admission is likely to refuse its pods: " + reason}
		lifter, liftable := c.lifter(v, verdicts, seen)
		switch {
		case liftable:
			refused.Message += fmt.Sprintf("; %s may yet lift that", lifter)
		case certain && v.Certain(seen.nodes.Items) && !c.onOpenShift():
			refused.Message, refused.Blocking = "admission refuses its pods: "+reason, true
		}
		effects = append(effects, refused)
	}
	return effects
}

// refusalOf judges Pod Security by the namespace's labels, where the plan changes those or there was no dry run.
func (c podCheck) refusalOf(v verdict, seen *sightings) (reason string, certain bool) {
	namespace := v.Pod.Namespace
	labels, relabelled := seen.labels[namespace], false
	if i, planned := c.position[namespaceID(namespace)]; planned && c.changes[i].After != nil {
		if before := c.changes[i].Before; before != nil {
			labels = before.GetLabels()
		}
		after := c.changes[i].After.GetLabels()
		labels, relabelled = after, effect.Enforced(labels) != effect.Enforced(after)
	}
	switch {
	case v.refuser == podSecurity && !relabelled, v.refuser == limits:
		return v.reason, true
	case v.refuser == someoneElse:
		return v.reason, false
	case relabelled || !v.answered:
		return effect.SecurityViolation(v.Pod, labels), false
	}
	return "", false
}

// onOpenShift reports a cluster that fits each pod to the rights of whoever creates it, and relabels namespaces.
func (c podCheck) onOpenShift() bool {
	const group = "security.openshift.io"
	_, served := c.api.Resource(schema.GroupVersionKind{Group: group, Kind: "SecurityContextConstraints"})
	return served || c.api.Unavailable(group)
}

// lifter returns an object whose change could make admission take the pods. A controller tries again and again, so that
// may come anywhere in the plan. A hook has only what comes before it.
func (c podCheck) lifter(v verdict, verdicts []verdict, seen *sightings) (manifest.ID, bool) {
	for _, ref := range v.References {
		if ref.Kind == "RuntimeClass" && (c.action(ref.ID) == apply.Create || seen.absent[ref.ID]) { // It may be exempt.
			return ref.ID, true
		}
	}
	changes := c.changes
	if c.action(v.Object) == apply.RunHook {
		changes = changes[:c.position[v.Object]]
	}
	i := slices.IndexFunc(changes, func(change apply.Change) bool {
		switch {
		case runsCode(change):
			return !slices.ContainsFunc(verdicts, func(hook verdict) bool {
				return hook.Object == change.ID && (hook.refuser == podSecurity || hook.refuser == limits)
			})
		case change.Group == admissionregistrationv1.GroupName:
			mutates := change.Kind != "ValidatingWebhookConfiguration" && change.Kind != "ValidatingAdmissionPolicy" && change.Kind != "ValidatingAdmissionPolicyBinding"
			return (mutates || v.refuser == someoneElse) && changesRules(change)
		default:
			return v.refuser != podSecurity && v.answered && changesLimits(change, v.Pod.Namespace)
		}
	})
	if i < 0 {
		return manifest.ID{}, false
	}
	return changes[i].ID, true
}

func changesLimits(change apply.Change, namespace string) bool {
	return change.Group == "" && (change.Kind == "LimitRange" || change.Kind == "ResourceQuota") && change.Namespace == namespace && changesRules(change)
}

// changesRules passes over a change of labels, which every new version of a chart brings.
func changesRules(change apply.Change) bool {
	differs := func(field string) bool {
		return !reflect.DeepEqual(change.Before.Field(field), change.After.Field(field))
	}
	return change.Action != apply.Keep && (change.Before == nil || change.After == nil || differs("spec") || differs("webhooks"))
}

// withFullQuotas adds the pods that a quota has no room for right now, where working it out has not shown that: the
// quota may be unreadable, or a LimitRange may give the pods their requests.
func (c podCheck) withFullQuotas(effects []Effect, verdicts []verdict) []Effect {
	for _, v := range verdicts {
		told := func(e Effect) bool { return e.Name == effect.PodRefused && e.Object == v.Object }
		lifts := func(change apply.Change) bool { return changesLimits(change, v.Pod.Namespace) }
		if v.refuser == fullQuota && v.Surges() && !slices.ContainsFunc(effects, told) && !slices.ContainsFunc(c.changes, lifts) {
			effects = append(effects, Effect{Name: effect.PodRefused, Object: v.Object, Message: "there is no room for a new pod: " + v.reason})
		}
	}
	return effects
}
