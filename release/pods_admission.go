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

// admissionResult is the apiserver's answer to the dry run of one pod. Where it was admitted, Pods has it as it would be stored.
type admissionResult struct {
	effect.Pods

	answered   bool
	rejectedBy rejectionSource
	reason     string
}

// rejectionSource is the part of admission that has refused a pod, or zero.
type rejectionSource int

const (
	// byOtherAdmission may answer a controller otherwise than it answers us: a webhook, a policy, or OpenShift's SCCs.
	byOtherAdmission rejectionSource = iota + 1
	byPodSecurity
	// byResourceLimits is a LimitRange, or a quota that wants a request or a limit to be stated.
	byResourceLimits
	byFullQuota
)

// The apiserver gives all its own refusals one reason, Forbidden, so only their words tell them apart.
var rejectionPatterns = sync.OnceValue(func() map[rejectionSource]*regexp.Regexp {
	return map[rejectionSource]*regexp.Regexp{
		byPodSecurity:    regexp.MustCompile(`^violates PodSecurity "`),
		byResourceLimits: regexp.MustCompile(`^\[?((minimum|maximum) \S+ usage|\S+ max limit to request ratio) per (Container|Pod) |^failed quota: `),
		byFullQuota:      regexp.MustCompile(`^(exceeded quota: |insufficient quota )`),
	}
})

// podNamePrefix matches what the apiserver puts before its reason. It has the name that was drawn for the dry run.
var podNamePrefix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(pods|Pod) "[^"]*" is (forbidden|invalid): `)
})

func (c podCheck) dryRunAll(ctx context.Context, all []effect.Pods, seen *clusterState) []admissionResult {
	verdicts, group := make([]admissionResult, len(all)), parallel.NewGroup(maxPodCheckRequests)
	var denied atomic.Bool
	for i, pods := range all {
		verdicts[i] = admissionResult{Pods: pods}
		if !pods.Starts() || seen.absent[namespaceID(pods.Pod.Namespace)] {
			continue
		}
		group.Go(func() error {
			if denied.Load() {
				return nil
			}
			answer, err := c.tryAdmission(ctx, pods, seen)
			verdicts[i] = answer
			denied.CompareAndSwap(false, apierr.Classify(err) == apierr.Unauthorized)
			seen.failures.add("create pods as a dry run", err)
			return nil
		})
	}
	seen.failures.add("check pods", group.Wait())
	return verdicts
}

// tryAdmission returns an error if the apiserver gives no verdict, and the user should know.
func (c podCheck) tryAdmission(ctx context.Context, pods effect.Pods, seen *clusterState) (admissionResult, error) {
	v := admissionResult{Pods: pods, answered: true}
	admitted, err := c.dryRunPod(ctx, c.withoutAbsentReferences(pods, seen))
	switch kind := apierr.Classify(err); kind {
	case apierr.None:
		v.Pods = c.withAdmittedPods(ctx, pods, admitted, seen)
	case apierr.Forbidden, apierr.Invalid, apierr.PolicyDenied, apierr.WebhookDenied:
		v.rejectedBy, v.reason = byOtherAdmission, podNamePrefix().ReplaceAllString(err.Error(), "")
		for who, words := range rejectionPatterns() {
			if kind == apierr.Forbidden && words.MatchString(v.reason) {
				v.rejectedBy = who
			}
		}
	case apierr.NoNamespace, apierr.AwaitsController:
		v.answered = false
	default:
		return admissionResult{Pods: pods}, err
	}
	return v, nil
}

// withAdmittedPods gives the pods their defaults and sidecars. A quota compares new with old, so it needs both or neither.
func (c podCheck) withAdmittedPods(ctx context.Context, pods effect.Pods, admitted *corev1.Pod, seen *clusterState) effect.Pods {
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

// withoutAbsentReferences leaves out an account or a class that does not exist yet. Admission would stop at that, and say nothing
// of the rest.
func (c podCheck) withoutAbsentReferences(pods effect.Pods, seen *clusterState) *corev1.Pod {
	pod := pods.Pod.DeepCopy()
	for _, ref := range pods.References {
		if action := c.plannedAction(ref.ID); action != apply.Create && action != apply.RunHook && !seen.absent[ref.ID] {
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

// rejectionEffects blocks only where the controller is bound to get the same answer, and nothing in the plan could change it.
func (c podCheck) rejectionEffects(verdicts []admissionResult, seen *clusterState) []Effect {
	var effects []Effect
	for _, v := range verdicts {
		if !v.Starts() {
			continue
		}
		reason, certain := c.rejectionReason(v, seen)
		if reason == "" {
			continue
		}
		refused := Effect{Name: effect.PodRefused, Object: v.Object, Message: "admission is likely to refuse its pods: " + reason}
		lifter, liftable := c.findResolvingChange(v, verdicts, seen)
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

// rejectionReason judges Pod Security by the namespace's labels, where the plan changes those or there was no dry run.
func (c podCheck) rejectionReason(v admissionResult, seen *clusterState) (reason string, certain bool) {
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
	case v.rejectedBy == byPodSecurity && !relabelled, v.rejectedBy == byResourceLimits:
		return v.reason, true
	case v.rejectedBy == byOtherAdmission:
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

// findResolvingChange returns an object whose change could make admission take the pods. A controller tries again and again, so that
// may come anywhere in the plan. A hook has only what comes before it.
func (c podCheck) findResolvingChange(v admissionResult, verdicts []admissionResult, seen *clusterState) (manifest.ID, bool) {
	for _, ref := range v.References {
		if ref.Kind == "RuntimeClass" && (c.plannedAction(ref.ID) == apply.Create || seen.absent[ref.ID]) { // It may be exempt.
			return ref.ID, true
		}
	}
	changes := c.changes
	if c.plannedAction(v.Object) == apply.RunHook {
		changes = changes[:c.position[v.Object]]
	}
	i := slices.IndexFunc(changes, func(change apply.Change) bool {
		switch {
		case isHookWithPods(change):
			return !slices.ContainsFunc(verdicts, func(hook admissionResult) bool {
				return hook.Object == change.ID && (hook.rejectedBy == byPodSecurity || hook.rejectedBy == byResourceLimits)
			})
		case change.Group == admissionregistrationv1.GroupName:
			mutates := change.Kind != "ValidatingWebhookConfiguration" && change.Kind != "ValidatingAdmissionPolicy" && change.Kind != "ValidatingAdmissionPolicyBinding"
			return (mutates || v.rejectedBy == byOtherAdmission) && changesRules(change)
		default:
			return v.rejectedBy != byPodSecurity && v.answered && changesLimits(change, v.Pod.Namespace)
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

// addFullQuotaEffects adds the pods that a quota has no room for right now, where working it out has not shown that: the
// quota may be unreadable, or a LimitRange may give the pods their requests.
func (c podCheck) addFullQuotaEffects(effects []Effect, verdicts []admissionResult) []Effect {
	for _, v := range verdicts {
		told := func(e Effect) bool { return e.Name == effect.PodRefused && e.Object == v.Object }
		lifts := func(change apply.Change) bool { return changesLimits(change, v.Pod.Namespace) }
		if v.rejectedBy == byFullQuota && v.Surges() && !slices.ContainsFunc(effects, told) && !slices.ContainsFunc(c.changes, lifts) {
			effects = append(effects, Effect{Name: effect.PodRefused, Object: v.Object, Message: "there is no room for a new pod: " + v.reason})
		}
	}
	return effects
}
