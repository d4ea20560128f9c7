package effect

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// Enforced returns the level of Pod Security that a namespace's labels ask for, such as "restricted:latest".
func Enforced(namespaceLabels map[string]string) string {
	return enforced(namespaceLabels).String()
}

func enforced(namespaceLabels map[string]string) api.LevelVersion {
	privileged := api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}
	// A malformed label gives the strictest level.
	asked, _ := api.PolicyToEvaluate(namespaceLabels, api.Policy{Enforce: privileged, Audit: privileged, Warn: privileged})
	return asked.Enforce
}

// SecurityViolation says how a pod violates the Pod Security level in a namespace's labels, or returns "". Use it only
// when a dry run is impossible, since the apiserver also knows of exemptions and mutating webhooks.
func SecurityViolation(pod *corev1.Pod, namespaceLabels map[string]string) string {
	level := enforced(namespaceLabels)
	if level.Level == api.LevelPrivileged {
		return ""
	}
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		return ""
	}
	result := policy.AggregateCheckResults(evaluator.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return ""
	}
	return fmt.Sprintf("violates PodSecurity %q: %s", level, result.ForbiddenDetail())
}
