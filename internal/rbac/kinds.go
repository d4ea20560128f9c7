package rbac

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/manifest"
)

// clusterScoped lists Kubernetes' own kinds that have no namespace. Only an apiserver could tell otherwise.
const clusterScoped = `APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass
	MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume
	PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersion
	StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`

// kind is what RBAC calls a kind, and where its objects live.
type kind struct {
	schema.GroupResource

	namespaced bool
}

type kinds struct {
	options Options
	known   map[schema.GroupKind]kind
}

func newKinds(options Options) *kinds {
	return &kinds{options: options, known: map[schema.GroupKind]kind{}}
}

func (k *kinds) learn(objects []*manifest.Object) {
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			defined, resource := definedBy(object)
			k.known[defined] = kind{resource, object.Text("spec", "scope") != "Cluster"}
		}
	}
}

func definedBy(crd *manifest.Object) (schema.GroupKind, schema.GroupResource) {
	group := crd.Text("spec", "group")
	return schema.GroupKind{Group: group, Kind: crd.Text("spec", "names", "kind")},
		schema.GroupResource{Group: group, Resource: crd.Text("spec", "names", "plural")}
}

// of asks the releases' own CRDs, then the cluster, then goes by convention and says so.
func (k *kinds) of(id manifest.ID) kind {
	if known, found := k.known[id.GroupKind()]; found {
		return known
	}
	if k.options.API != nil {
		if served, found := k.options.API.Resource(id.GroupKind().WithVersion("")); found {
			return kind{served.GroupResource(), served.Namespaced}
		}
	}
	guess := kind{GroupResource: conventional(id.GroupKind().WithVersion(""))}
	if builtIn(id.Group) {
		guess.namespaced = !slices.Contains(strings.Fields(clusterScoped), id.Kind)
	} else {
		guess.namespaced = id.Namespace != "" || !strings.HasPrefix(id.Kind, "Cluster") && !strings.HasSuffix(id.Kind, "Class")
		k.options.Warn(fmt.Sprintf("assuming that %s is the %s resource %s; --topology cluster asks the cluster",
			id.Kind, map[bool]string{true: "namespaced", false: "cluster-wide"}[guess.namespaced], guess.GroupResource))
	}
	k.known[id.GroupKind()] = guess
	return guess
}

func builtIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// conventional is a kind's resource as nearly all are named.
func conventional(kind schema.GroupVersionKind) schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	if stem, found := strings.CutSuffix(plural.Resource, "aies"); found { // as for Gateway
		plural.Resource = stem + "ays"
	}
	return plural.GroupResource()
}
