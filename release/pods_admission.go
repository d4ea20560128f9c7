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

// admissionResult is the apiserver's answer to the dry run of one pod. If the pod was admitted, Pods has it as it would
// be stored.
type admissionResult struct {
	effect.Pods

	answered   bool
	rejectedBy rejectionSource
	reason     string
}

// rejectionSource is the part of admission that has rejected a pod. It is zero if the pod was not rejected.
type rejectionSource int

const (
	// byOtherAdmission is a webhook, a policy or OpenShift's SCCs, any of which may answer a controller differently.
	byOtherAdmission rejectionSource = iota + 1
	byPodSecurity
	// byResourceLimits is a LimitRange, or a quota that requires a request or a limit to be set.
	byResourceLimits
	byFullQuota
)

// rejectionPatterns tell the built-in admission plugins apart by their messages, since all use the reason Forbidden.
var rejectionPatterns = sync.OnceValue(func() map[rejectionSource]*regexp.Regexp {
	return map[rejectionSource]*regexp.Regexp{
		byPodSecurity:    regexp.MustCompile(`^violates PodSecurity "`),
		byResourceLimits: regexp.MustCompile(`^\[?((minimum|maximum) \S+ usage|\S+ max limit to request ratio) per (Container|Pod) |^failed quota: `),
		byFullQuota:      regexp.MustCompile(`^(exceeded quota: |insufficient quota )`),
	}
})

// podNamePrefix matches the start of a rejection, which holds the random name that the pod got in the dry run.
var podNamePrefix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(pods|Pod) "[^"]*" is (forbidden|invalid): `)
})

// dryRunAll sends one pod of each workload as a dry run. It stops once it finds that the user may not create pods.
func (c podCheck) dryRunAll(ctx context.Context, all []effect.Pods, state *clusterState) []admissionResult {
	results, group := make([]admissionResult, len(all)), parallel.NewGroup(maxPodCheckRequests)
	var denied atomic.Bool
	for i, pods := range all {
		results[i] = admissionResult{Pods: pods}
		if !pods.Starts() || state.absent[namespaceID(pods.Pod.Namespace)] {
			continue
		}
		group.Go(func() error {
			if denied.Load() {
				return nil
			}
			answer, err := c.tryAdmission(ctx, pods, state)
			results[i] = answer
			if apierr.Classify(err) == apierr.Unauthorized {
				denied.Store(true)
			}
			state.failures.add("create pods as a dry run", err)
			return nil
		})
	}
	state.failures.add("check pods", group.Wait())
	return results
}

// tryAdmission sends one pod as a dry run. It returns an error if the request failed for a reason that the user should
// hear of, other than the pod's rejection.
func (c podCheck) tryAdmission(ctx context.Context, pods effect.Pods, state *clusterState) (admissionResult, error) {
	result := admissionResult{Pods: pods, answered: true}
	admitted, err := c.dryRunPod(ctx, c.withoutAbsentReferences(pods, state))
	switch kind := apierr.Classify(err); kind {
	case apierr.None:
		result.Pods = c.withAdmittedPods(ctx, pods, admitted, state)
	case apierr.Forbidden, apierr.Invalid, apierr.PolicyDenied, apierr.WebhookDenied:
		result.rejectedBy = byOtherAdmission
		result.reason = podNamePrefix().ReplaceAllString(err.Error(), "")
		for source, pattern := range rejectionPatterns() {
			if kind == apierr.Forbidden && pattern.MatchString(result.reason) {
				result.rejectedBy = source
			}
		}
	case apierr.NoNamespace, apierr.AwaitsController:
		result.answered = false
	default:
		return admissionResult{Pods: pods}, err
	}
	return result, nil
}

// withAdmittedPods replaces the pod with the admitted one, which has its defaults and sidecars. The check of a quota
// compares the new pod with the old one, so if there is a quota, either both are replaced or neither.
func (c podCheck) withAdmittedPods(ctx context.Context, pods effect.Pods, admitted *corev1.Pod, state *clusterState) effect.Pods {
	if pods.Old != nil && len(state.quotas) > 0 {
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

// withoutAbsentReferences returns the pod without a service account or a class that does not exist yet. Admission would
// reject the pod for that reference, and check nothing else.
func (c podCheck) withoutAbsentReferences(pods effect.Pods, state *clusterState) *corev1.Pod {
	pod := pods.Pod.DeepCopy()
	for _, ref := range pods.References {
		if action := c.plannedAction(ref.ID); action != apply.Create && action != apply.RunHook && !state.absent[ref.ID] {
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
		WarningHandlerWithContext(rest.NoWarnings{}). // The write of the workload gets the same warnings.
		UseProtobufAsDefault().Body(pod).Do(ctx).Into(admitted)
	return admitted, err
}

// rejectionEffects returns an effect for each rejected pod. The effect blocks the apply only if the controller is
// certain to get the same rejection, and nothing in the plan could resolve it.
func (c podCheck) rejectionEffects(results []admissionResult, state *clusterState) []Effect {
	var effects []Effect
	for _, result := range results {
		if !result.Starts() {
			continue
		}
		reason, certain := c.rejectionReason(result, state)
		if reason == "" {
			continue
		}
		refused := Effect{Name: effect.PodRefused, Object: result.Object, Message: "admission is likely to refuse its pods: " + reason}
		resolver, resolvable := c.findResolvingChange(result, results, state)
		switch {
		case resolvable:
			refused.Message += fmt.Sprintf("; %s may resolve that", resolver)
		case certain && result.Certain(state.nodes.Items) && !c.onOpenShift():
			refused.Message = "admission refuses its pods: " + reason
			refused.Blocking = true
		}
		effects = append(effects, refused)
	}
	return effects
}

// rejectionReason returns why the pod will be rejected, or "". If the plan changes the namespace's Pod Security labels,
// or there was no dry run, it evaluates those labels locally.
func (c podCheck) rejectionReason(result admissionResult, state *clusterState) (reason string, certain bool) {
	namespace := result.Pod.Namespace
	labels, relabelled := state.labels[namespace], false
	if i, planned := c.position[namespaceID(namespace)]; planned && c.changes[i].After != nil {
		if before := c.changes[i].Before; before != nil {
			labels = before.GetLabels()
		}
		after := c.changes[i].After.GetLabels()
		relabelled = effect.Enforced(labels) != effect.Enforced(after)
		labels = after
	}
	switch {
	case result.rejectedBy == byPodSecurity && !relabelled, result.rejectedBy == byResourceLimits:
		return result.reason, true
	case result.rejectedBy == byOtherAdmission:
		return result.reason, false
	case relabelled || !result.answered:
		return effect.SecurityViolation(result.Pod, labels), false
	}
	return "", false
}

// onOpenShift reports whether the cluster has SCCs. It then adjusts each pod to the permissions of its creator and relabels
// namespaces, so our dry run does not predict what a controller gets.
func (c podCheck) onOpenShift() bool {
	const group = "security.openshift.io"
	_, served := c.api.Resource(schema.GroupVersionKind{Group: group, Kind: "SecurityContextConstraints"})
	return served || c.api.Unavailable(group)
}

// findResolvingChange returns an object whose change could resolve the rejection. A controller keeps retrying, so that
// change may come anywhere in the plan. For a hook, it has to come before the hook.
func (c podCheck) findResolvingChange(result admissionResult, results []admissionResult, state *clusterState) (manifest.ID, bool) {
	for _, ref := range result.References {
		if ref.Kind == "RuntimeClass" && (c.plannedAction(ref.ID) == apply.Create || state.absent[ref.ID]) { // Pod Security may exempt the class.
			return ref.ID, true
		}
	}
	changes := c.changes
	if c.plannedAction(result.Object) == apply.RunHook {
		changes = changes[:c.position[result.Object]]
	}
	i := slices.IndexFunc(changes, func(change apply.Change) bool {
		switch {
		case isHookWithPods(change):
			return !slices.ContainsFunc(results, func(hook admissionResult) bool {
				return hook.Object == change.ID && (hook.rejectedBy == byPodSecurity || hook.rejectedBy == byResourceLimits)
			})
		case change.Group == admissionregistrationv1.GroupName:
			mutates := change.Kind != "ValidatingWebhookConfiguration" && change.Kind != "ValidatingAdmissionPolicy" && change.Kind != "ValidatingAdmissionPolicyBinding"
			return (mutates || result.rejectedBy == byOtherAdmission) && changesRules(change)
		default:
			return result.rejectedBy != byPodSecurity && result.answered && changesLimits(change, result.Pod.Namespace)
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

// changesRules reports whether a policy object changes in more than its labels, which change with every version of a
// chart.
func changesRules(change apply.Change) bool {
	differs := func(field string) bool {
		return !reflect.DeepEqual(change.Before.Field(field), change.After.Field(field))
	}
	return change.Action != apply.Keep && (change.Before == nil || change.After == nil || differs("spec") || differs("webhooks"))
}

// addFullQuotaEffects adds an effect for each pod that a full quota has rejected, unless the local calculation has
// already reported it. That calculation misses a quota that cannot be read, and requests that a LimitRange adds.
func (c podCheck) addFullQuotaEffects(effects []Effect, results []admissionResult) []Effect {
	for _, result := range results {
		isReported := func(e Effect) bool { return e.Name == effect.PodRefused && e.Object == result.Object }
		raisesLimits := func(change apply.Change) bool { return changesLimits(change, result.Pod.Namespace) }
		if result.rejectedBy == byFullQuota && result.Surges() && !slices.ContainsFunc(effects, isReported) && !slices.ContainsFunc(c.changes, raisesLimits) {
			effects = append(effects, Effect{Name: effect.PodRefused, Object: result.Object, Message: "there is no room for a new pod: " + result.reason})
		}
	}
	return effects
}
