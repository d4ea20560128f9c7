package validate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// checkConditions checks what the table of fields cannot express: fields that are required only together with others,
// fields that the apiserver reports under another path or only after all other faults, and selectors.
func (w *walker) checkConditions(t *kubeapi.Type, s *manifest.Object) {
	switch t.Name {
	case "DeploymentSpec", "StatefulSetSpec", "DaemonSetSpec", "ReplicaSetSpec":
		w.require(s, t.Name == "DaemonSetSpec", "selector")
		w.checkSelector(s, s.Field("selector"))
	case "ReplicationControllerSpec":
		if selector := untyped.Map(s.Field("selector")); len(selector) > 0 {
			w.checkSelector(s, map[string]any{"matchLabels": selector})
		}
	case "JobSpec":
		w.require(s, true, "template.spec.restartPolicy")
		w.require(s, s.Field("manualSelector") == true, "selector")
		if s.Field("manualSelector") == true {
			w.checkSelector(s, s.Field("selector"))
		}
	case "ServiceSpec":
		w.checkService(s)
	case "PersistentVolumeClaimSpec":
		if !lacks(s, "resources") && lacks(s, "resources.requests.storage") {
			w.addMissing("resources.requests.storage", t.Field("resources").Required)
		}
	case "PersistentVolumeClaim": // This is a claim template of a StatefulSet.
		if lacks(s, "metadata.name") {
			w.addMissing("metadata.name", t.Field("spec").Required)
		}
	case "Toleration":
		w.require(s, s.Text("operator") != string(corev1.TolerationOpExists), "key")
	case "v1/Secret":
		w.checkSecret(s)
	case "PolicyRule":
		w.require(s, isEmpty(s.Field("nonResourceURLs")), "apiGroups", "resources")
	case "Subject":
		w.require(s, s.Text("kind") == "ServiceAccount" && strings.HasSuffix(w.kind.Name, "/ClusterRoleBinding"), "namespace")
	case "HTTPIngressPath":
		w.require(s, s.Text("pathType") == "Exact" || s.Text("pathType") == "Prefix", "path")
		w.require(s, true, "backend")
	case "IngressBackend":
		w.requireOne(s, "service", "resource")
	case "IngressServiceBackend":
		w.require(s, true, "name")
		w.requireOne(s, "port.number", "port.name")
	case "LabelSelectorRequirement", "NodeSelectorRequirement":
		if operator := s.Text("operator"); (operator == "In" || operator == "NotIn") && lacks(s, "values") {
			w.addMissing("values", t.Field("operator").Required) // Some selectors are not validated at all.
		}
	case "SeccompProfile", "AppArmorProfile":
		w.require(s, s.Text("type") == "Localhost", "localhostProfile")
	case "ObjectFieldSelector":
		w.require(s, true, "fieldPath")
	case "ResourceFieldSelector":
		w.require(s, true, "resource")
	case "ServiceAccountTokenProjection":
		w.require(s, true, "path")
	case "DownwardAPIVolumeFile":
		w.require(s, true, "path")
		w.requireOne(s, "fieldRef", "resourceFieldRef")
	case "MetricSpec":
		w.requireOne(s, "resource", "containerResource", "pods", "object", "external")
	case "MetricTarget":
		w.requireOne(s, "averageUtilization", "averageValue", "value")
	case "NetworkPolicyPeer":
		w.requireOne(s, "podSelector", "namespaceSelector", "ipBlock")
	case "WebhookClientConfig":
		w.requireOne(s, "url", "service")
	case "PodDNSConfigOption":
		w.require(s, true, "name")
	case "ServiceReference":
		w.require(s, true, "name", "namespace")
	case "CustomResourceColumnDefinition":
		w.require(s, true, "name", "type", "jsonPath")
	case "CustomResourceSubresourceScale":
		w.require(s, true, "specReplicasPath", "statusReplicasPath")
	case "ValidationRule":
		w.require(s, true, "rule")
	case "JSONSchemaProps":
		w.checkCRDSchema(t, s)
	case "Probe":
		w.requireOne(s, "exec", "httpGet", "tcpSocket", "grpc")
	case "LifecycleHandler":
		w.requireOne(s, "exec", "httpGet", "tcpSocket", "sleep")
	case "EnvFromSource":
		w.requireOne(s, "configMapRef", "secretRef")
	case "EnvVarSource":
		w.requireOne(s, "fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")
	}
}

func lacks(s *manifest.Object, path string) bool {
	return isEmpty(s.Field(strings.Split(path, ".")...))
}

func (w *walker) require(s *manifest.Object, condition bool, paths ...string) {
	for _, path := range paths {
		if condition && lacks(s, path) {
			w.addMissing(path, kubeapi.Always)
		}
	}
}

func (w *walker) requireOne(s *manifest.Object, paths ...string) {
	if !slices.ContainsFunc(paths, func(path string) bool { return !lacks(s, path) }) {
		w.addFault("", "one of "+strings.Join(paths, ", ")+" is required", "set one", kubeapi.Always)
	}
}

func (w *walker) checkService(spec *manifest.Object) {
	external := spec.Text("type") == string(corev1.ServiceTypeExternalName)
	headless := spec.Text("clusterIP") == corev1.ClusterIPNone || slices.Contains(untyped.List(spec.Field("clusterIPs")), corev1.ClusterIPNone)
	w.require(spec, external, "externalName")
	w.require(spec, !external && !headless, "ports")
	ports := untyped.List(spec.Field("ports"))
	for i, port := range ports {
		if len(ports) > 1 && isEmpty(untyped.Map(port)["name"]) {
			w.addMissing(fmt.Sprintf("ports[%d].name", i), kubeapi.Always)
		}
	}
}

func (w *walker) checkSecret(s *manifest.Object) {
	keys := map[corev1.SecretType][]string{
		corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
		corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
		corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
		corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
	}
	for _, key := range keys[corev1.SecretType(s.Text("type"))] {
		_, encoded := untyped.Map(s.Field("data"))[key]
		_, plain := untyped.Map(s.Field("stringData"))[key]
		if !encoded && !plain {
			w.addMissing("data["+key+"]", kubeapi.Always)
		}
	}
}

// checkCRDSchema checks one node of a CRD's schema. It descends into items and additionalProperties, which the table
// leaves untyped because they are unions, and requires the types that make a schema structural.
func (w *walker) checkCRDSchema(t *kubeapi.Type, s *manifest.Object) {
	for _, union := range []string{"items", "additionalProperties"} {
		if inner := untyped.Map(s.Field(union)); inner != nil {
			w.enter(pathStep{field: t.Field(union)}, t, inner)
		}
	}
	w.require(s, s.Text("x-kubernetes-list-type") == "map", "x-kubernetes-list-map-keys")
	if s.Field("type") != nil && s.Text("type") != "array" {
		return
	}
	needsType := !slices.ContainsFunc(w.steps, func(outer pathStep) bool {
		return outer.field != nil && slices.Contains([]string{"allOf", "anyOf", "oneOf", "not"}, outer.field.Name)
	})
	mayBeUntyped := s.Field("x-kubernetes-int-or-string") == true || s.Field("x-kubernetes-preserve-unknown-fields") == true
	w.require(s, needsType && !mayBeUntyped, "type")
	if needsType && s.Text("type") == "array" && untyped.Map(s.Field("items")) == nil {
		w.addMissing("items", kubeapi.Always)
	}
}

// checkSelector checks that a workload's selector matches the labels of its pod template.
func (w *walker) checkSelector(spec *manifest.Object, written any) {
	typed, err := manifest.As[metav1.LabelSelector](manifest.New(untyped.Map(written)))
	if err != nil || untyped.Map(written) == nil {
		return // walkValue reports the wrong type.
	}
	podLabels := labels.Set{}
	for key, value := range untyped.Map(spec.Field("template", "metadata", "labels")) {
		text, isText := value.(string)
		if !isText && value != nil {
			return
		}
		podLabels[key] = text
	}
	selector, err := metav1.LabelSelectorAsSelector(typed)
	if err != nil {
		w.addFault("selector", "has a malformed key, value or operator", "correct it", kubeapi.Always)
		return
	}
	requirements, _ := selector.Requirements()
	if len(requirements) == 0 && !strings.HasPrefix(w.kind.Name, "batch/") {
		w.addMissing("selector.matchLabels", kubeapi.Always)
	}
	for _, requirement := range requirements {
		if !requirement.Matches(podLabels) {
			w.addFault("selector", "does not select the template's pods, by the label "+requirement.Key(),
				"make the selector and the template's labels agree", kubeapi.Always)
		}
	}
}
