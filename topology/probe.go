package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kubeapi"
)

const probeName = kubeapi.ProbeName

// Probe asks the apiserver which fields and values it stores. Neither its version nor its schema is enough to tell: for
// example, 1.30 declares spec.trafficDistribution and accepts it, but then drops it.
//
// Each probe is a dry run of an object that is invalid on purpose, so that validation rejects it before a quota or a
// policy can. An apiserver drops disabled fields before it validates. So a field is supported if the rejection names it
// when it holds a nonsense value, and a real value is supported if the rejection does not name the field.
func Probe(ctx context.Context, client *cluster.Client, namespace string) (Supports, error) {
	supports, err := prober{client, cmp.Or(namespace, metav1.NamespaceDefault)}.run(ctx)
	if isNamespaceMissing(err) {
		return prober{client, metav1.NamespaceDefault}.run(ctx)
	}
	return supports, err
}

// isNamespaceMissing reports whether a probe failed because the release's namespace does not exist yet, or is
// terminating.
func isNamespaceMissing(err error) bool {
	return apierr.Classify(err) == apierr.NoNamespace || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

type prober struct {
	client    *cluster.Client
	namespace string
}

func (p prober) run(ctx context.Context) (Supports, error) {
	var (
		supports  Supports
		fieldKept bool
		values    = trafficDistributions()
		rejected  = make([]bool, len(values))
	)
	group, ctx := parallel.WithContext(ctx)
	group.Go(func() (err error) {
		supports.UnhealthyPodEvictionPolicy, err = p.rejectsEvictionPolicy(ctx)
		return err
	})
	group.Go(func() (err error) {
		fieldKept, err = p.rejectsTrafficDistribution(ctx, probeName)
		return err
	})
	for i, value := range values {
		group.Go(func() (err error) {
			rejected[i], err = p.rejectsTrafficDistribution(ctx, value)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Supports{}, err
	}
	for i, value := range values {
		if fieldKept && !rejected[i] {
			supports.TrafficDistribution = append(supports.TrafficDistribution, value)
		}
	}
	return supports, nil
}

func (p prober) rejectsTrafficDistribution(ctx context.Context, value string) (bool, error) {
	_, err := p.client.Typed.CoreV1().Services(p.namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: probeName},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, SessionAffinity: probeName, TrafficDistribution: &value},
	}, dryRun())
	return p.isFieldRejected(err, "services", "spec.trafficDistribution")
}

func (p prober) rejectsEvictionPolicy(ctx context.Context) (bool, error) {
	_, err := p.client.Typed.PolicyV1().PodDisruptionBudgets(p.namespace).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: probeName},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable:             new(intstr.FromInt32(-1)),
			UnhealthyPodEvictionPolicy: new(policyv1.UnhealthyPodEvictionPolicyType(probeName)),
		},
	}, dryRun())
	return p.isFieldRejected(err, "poddisruptionbudgets.policy", "spec.unhealthyPodEvictionPolicy")
}

func dryRun() metav1.CreateOptions {
	return metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationIgnore}
}

// isFieldRejected reports whether the apiserver's answer to a probe names the field at path as invalid.
func (p prober) isFieldRejected(answer error, resource, path string) (bool, error) {
	// A mutating webhook may also reject the object as invalid, but that says nothing about the field.
	if apierrors.IsInvalid(answer) && apierr.Classify(answer) == apierr.Invalid {
		return apierr.Blames(answer, path), nil
	}
	if answer == nil {
		answer = errors.New("an invalid object was accepted")
	}
	return false, readError(fmt.Sprintf("create %s in namespace %s, as a dry run", resource, p.namespace), answer)
}
