package apply

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/kinds"
)

// stage orders objects by what they depend on. Those of one stage are written concurrently.
type stage int

const (
	// stageFoundations holds and defines the rest.
	stageFoundations stage = iota
	// stageConfig is what pods refer to, and what must be in force before they start.
	stageConfig
	// stageBindings needs roles and service accounts.
	stageBindings
	stageWorkloads
	// stageCustom comes after the controllers that act on it, and is deleted before them.
	stageCustom
	// stageInterceptors comes last, or the release would wait on pods that it has yet to create.
	stageInterceptors
	stageCount
)

func stageOf(s *step) stage {
	switch kind := s.GroupKind(); {
	case isFoundation(s):
		return stageFoundations
	case kind == kindAPIService || kind.Group == groupAdmission:
		return stageInterceptors
	case !kinds.BuiltIn(kind):
		return stageCustom
	case kind == kindRoleBinding || kind == kindClusterRoleBinding,
		kind == kindSecret && s.object != nil && s.object.Text("type") == string(corev1.SecretTypeServiceAccountToken),
		kind == kindClaim: // A claim's class is settled when it is created.
		return stageBindings
	case kind.Group == "apps" || kind.Group == "batch" || kind.Group == "autoscaling",
		kind == kindPod || kind.Kind == "ReplicationController" || kind.Kind == "Ingress":
		return stageWorkloads
	default:
		return stageConfig
	}
}

func isFoundation(s *step) bool {
	return s.GroupKind() == kindNamespace || s.GroupKind() == kinds.CRD
}

func byStage(steps []*step) [][]*step {
	stages := make([][]*step, stageCount)
	for _, s := range steps {
		stages[stageOf(s)] = append(stages[stageOf(s)], s)
	}
	return stages
}
