package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// clusterScoped lists the built-in kinds that have no namespace. client-go does not record scope, and offline there is
// no discovery.
const clusterScoped = `APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass
	MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume
	PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersion
	StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`

// ClusterScoped reports whether a kind is built in and has no namespace.
func ClusterScoped(kind schema.GroupKind) bool {
	return BuiltIn(kind) && slices.Contains(strings.Fields(clusterScoped), kind.Kind)
}
