package sandbox

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// simulateRollouts reports every Deployment as rolled out until ctx ends, so that `topoform apply` has something to
// wait for. It stands in for kube-controller-manager and the kubelets, which setup-envtest does not provide.
// A request that fails is repeated in the next round.
func simulateRollouts(ctx context.Context, client kubernetes.Interface) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		deployments, err := client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, deployment := range deployments.Items {
			if deployment.Status.ObservedGeneration != deployment.Generation {
				deployment.Status = rolledOutStatus(&deployment)
				_, _ = client.AppsV1().Deployments(deployment.Namespace).UpdateStatus(ctx, &deployment, metav1.UpdateOptions{})
			}
		}
	}, 250*time.Millisecond)
}

func rolledOutStatus(deployment *appsv1.Deployment) appsv1.DeploymentStatus {
	replicas := *deployment.Spec.Replicas
	return appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation,
		Replicas:           replicas,
		UpdatedReplicas:    replicas,
		ReadyReplicas:      replicas,
		AvailableReplicas:  replicas,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
}
