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
	open := api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}
	asked, _ := api.PolicyToEvaluate(namespaceLabels, api.Policy{Enforce: open, Audit: open, Warn: open}) // A bad label gives the strictest.
	return asked.Enforce
}

// SecurityViolation says how a pod falls short of the Pod Security level in a namespace's labels, or nothing. It is for
// when the apiserver cannot be asked, which also knows of exemptions and of webhooks that mend pods.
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
