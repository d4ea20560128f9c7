package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// A dry run sees the cluster as it is now, and not as the object will find it. So its refusal is final only if nothing
// before the object in the plan could lift it. That depends on the kind of refusal: a quota is not lifted by a
// ConfigMap, but a webhook may read anything.

// putOffOrRefuse says of each open verdict why it is put off, or returns it as an error.
func (p planner) putOffOrRefuse(ctx context.Context, d draft) (draft, error) {
	d.objects = advanceInterceptors(d.objects)
	changes := filter(slices.Concat(d.objects, d.leaving), func(op operation) bool { return op.Action != "" })
	var refusals []error
	decide := func(operations []operation, earlier func(i int) []operation) []operation {
		decided := slices.Clone(operations)
		for i, op := range decided {
			if !op.isOpen() {
				continue
			}
			reason, err := p.reasonToPutOff(ctx, op, func() []operation { return earlier(i) }, d.leaving)
			decided[i].Open, refusals = reason, append(refusals, op.failure(err))
		}
		return decided
	}

	objects := d.objects
	d.objects = decide(objects, func(i int) []operation { return slices.Concat(d.before, precede(changes, objects[i])) })
	early := filter(changes, func(op operation) bool { return op.stage == stageFoundations })
	d.before = decide(d.before, func(i int) []operation { return slices.Concat(early, d.before[:i]) })
	d.after = decide(d.after, func(i int) []operation { return slices.Concat(d.before, changes, d.after[:i]) })
	d.tests = decide(d.tests, func(i int) []operation { return slices.Concat(d.before, changes, d.after, d.tests[:i]) })
	return d, errors.Join(refusals...)
}

// precede returns the changes that are made before an open operation's last dry run: those of earlier stages, and of
// its own stage the ones that are not refused themselves, or that it builds on.
func precede(changes []operation, op operation) []operation {
	return filter(changes, func(other operation) bool {
		if other.ID == op.ID || other.stage != op.stage {
			return other.stage < op.stage
		}
		refused := other.isOpen() && !errors.Is(other.open, errAwaitsFoundation)
		return !refused || refersToNew(op, other) && !refersToNew(other, op)
	})
}

// refersToNew reports whether op names an object that other is yet to create.
func refersToNew(op, other operation) bool {
	return other.Action == Create && mentions(string(op.want.body), other.Name)
}

// reasonToPutOff returns the operation's refusal as an error if none of the earlier ones could lift it. They are
// listed only for a real refusal, since thousands of objects may be waiting for one CRD.
func (p planner) reasonToPutOff(ctx context.Context, op operation, earlier func() []operation, leaving []operation) (string, error) {
	refusal := op.open
	firstInstall := !p.options.Upgrade && op.meta == nil
	switch kind := apierr.Classify(refusal); {
	case firstInstall && (kind == apierr.NoNamespace || errors.Is(refusal, errAwaitsFoundation)):
		return "", nil // That goes for all of a new release, and an earlier release may make the namespace.
	case !dependsOnOtherObjects(refusal):
		return p.applier.masked(refusal).Error(), nil
	}

	obstacle, named := obstacleTo(op, leaving)
	if !named {
		candidates := earlier()
		if i := slices.IndexFunc(candidates, p.liftsRefusalOf(ctx, op)); i >= 0 {
			return fmt.Sprintf("%s comes first, and may lift this refusal: %v", candidates[i].ID, p.applier.masked(refusal)), nil
		}
	}
	return "", withWayOut(refusal, obstacle)
}

// liftsRefusalOf returns a test for the operations that could change the apiserver's mind about op.
func (p planner) liftsRefusalOf(ctx context.Context, op operation) func(operation) bool {
	refusal := apierr.Classify(op.open)
	reads := func(operation) bool { return true }
	switch refusal {
	case apierr.NoNamespace:
		reads = func(other operation) bool { return isNamespaceOf(op, other) }
	case apierr.Unauthorized:
		reads = func(other operation) bool { return other.Group == groupRBAC }
	case apierr.Allocated:
		reads = func(other operation) bool { return other.GroupKind() == kindService }
	case apierr.Invalid:
		reads = func(other operation) bool { return isLimitOn(op, other) }
	case apierr.Forbidden:
		reads = func(other operation) bool { return admissionReads(op, other) }
	case apierr.PolicyDenied:
		reads = p.readByPolicy(ctx, apierr.Policy(op.open))
	}
	return func(other operation) bool {
		switch {
		case other.Action == RunHook && isWork(other.ID):
			return true
		case other.Action == Prune: // A delete cannot be taken back, so it is never made on the chance that it helps.
			return p.options.Recreate.Matches(other.ID) || refusal == apierr.Allocated && reads(other)
		case !reads(other) || !changesMoreThanLabels(other):
			return false
		case other.stage == op.stage && other.Action != RunHook && refusal == apierr.WebhookDenied:
			// Workloads and custom resources change together in most upgrades. Without a sign of a link
			// between two, every denial would come only after half of them had been written.
			return mentions(op.open.Error(), other.Name) || refersToNew(op, other)
		default:
			return true
		}
	}
}

// admissionReads reports whether the apiserver's own admission may look at other when it judges op.
func admissionReads(op, other operation) bool {
	switch kind := op.GroupKind(); {
	case other.Group == groupRBAC: // OpenShift asks for rights to a pod's privileges, and to a Route's host.
		return kind.Group == groupRBAC || kind == kindPod || !kinds.BuiltIn(kind)
	case other.GroupKind() == kind: // It may give up its share of a quota, or its place as the default.
		return other.Action == Update && other.Namespace == op.Namespace
	case other.Kind == "ServiceAccount" || other.Group == "node.k8s.io" || other.Group == "scheduling.k8s.io":
		return kind == kindPod
	case other.Group == "storage.k8s.io":
		return kind == kindClaim || kind == kindStatefulSet
	case other.Kind == "IngressClass":
		return kind.Kind == "Ingress"
	case isNamespaceOf(op, other): // Its labels and annotations govern only pods.
		return kind == kindPod || other.Action != Update
	default:
		return isLimitOn(op, other)
	}
}

func isNamespaceOf(op, other operation) bool {
	return other.GroupKind() == kindNamespace && other.Name == op.Namespace
}

func isLimitOn(op, other operation) bool {
	return stageOf(other.ID, nil) == stageLimits && other.Namespace == op.Namespace
}

// readByPolicy tells the objects that a ValidatingAdmissionPolicy depends on. If we may not read it, that is any.
func (p planner) readByPolicy(ctx context.Context, name string) func(operation) bool {
	policy, err := p.applier.Cluster.Typed.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	return func(other operation) bool {
		isParameter := err == nil && policy.Spec.ParamKind != nil && policy.Spec.ParamKind.Kind == other.Kind
		return err != nil || isParameter || other.GroupKind() == kindNamespace || other.Group == groupAdmission
	}
}

// changesMoreThanLabels passes over the chart's version, which is in the labels of nearly every object.
func changesMoreThanLabels(op operation) bool {
	if op.Action != Update || op.After == nil || op.GroupKind() == kindNamespace {
		return op.Action != Keep
	}
	return !reflect.DeepEqual(contentOf(op.Before, "labels"), contentOf(op.After, "labels"))
}

// obstacleTo finds an object that may be why op is refused, as an Ingress is that still has the host, and that is pruned
// only at the end. It reports whether the refusal names it.
func obstacleTo(op operation, leaving []operation) (obstacle *operation, named bool) {
	kind := apierr.Classify(op.open)
	contested := kind == apierr.WebhookDenied || kind == apierr.PolicyDenied || kind == apierr.Allocated
	limited := kind == apierr.Forbidden && op.Group != groupRBAC || apierr.BlamesPodResources(op.open)
	for _, other := range leaving {
		if other.Action != Prune || other.stage != stagePrune {
			continue
		}
		rival := contested && other.GroupKind() == op.GroupKind()
		if rival && mentions(op.open.Error(), other.Name) && other.Name != op.Name || intercepted(other, op) {
			return &other, true
		}
		if obstacle == nil && (rival && op.Action == Create || limited && isLimitOn(op, other)) {
			obstacle = &other
		}
	}
	return obstacle, false
}

func withWayOut(refusal error, obstacle *operation) error {
	if obstacle == nil {
		return refusal
	}
	return needsConsent(ToDeleteFirst, obstacle.ID, "%w; %s has left the chart, but is pruned only at the end", refusal, obstacle.ID)
}

// advanceInterceptors writes first, and not last, a changed policy or webhook that refuses another object of the plan.
// Otherwise no upgrade could relax a rule and make use of that.
func advanceInterceptors(objects []operation) []operation {
	refused := filter(objects, operation.isOpen)
	advanced := slices.Clone(objects)
	for i, op := range advanced {
		changesAdmission := op.Action == Update && op.Group == groupAdmission
		if changesAdmission && slices.ContainsFunc(refused, func(other operation) bool { return intercepted(op, other) }) {
			advanced[i].stage = stageLimits
		}
	}
	return advanced
}

// intercepted reports whether a policy, a binding or a webhook configuration is the one that has refused op.
func intercepted(interceptor, op operation) bool {
	if interceptor.Group != groupAdmission || !op.isOpen() {
		return false
	}
	names := []string{interceptor.Name}
	if interceptor.Before != nil {
		for _, webhook := range untyped.List(interceptor.Before.Field("webhooks")) {
			name, _ := untyped.Map(webhook)["name"].(string)
			names = append(names, name)
		}
	}
	kind := apierr.Classify(op.open)
	return (kind == apierr.PolicyDenied || kind == apierr.WebhookDenied || kind == apierr.WebhookDown) &&
		slices.ContainsFunc(names, func(name string) bool { return mentions(op.open.Error(), name) })
}

// mentions reports whether text has the name as a whole word.
func mentions(text, name string) bool {
	if !strings.Contains(text, name) {
		return false
	}
	words := strings.FieldsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.'
	})
	return slices.ContainsFunc(words, func(word string) bool { return strings.TrimRight(word, ".") == name })
}

// isWork tells the hooks that run code, and so can do anything.
func isWork(id manifest.ID) bool {
	return id.GroupKind() == kindJob || id.GroupKind() == kindPod
}
