package rbac

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// kind is what RBAC calls a kind, and where its objects live.
type kind struct {
	schema.GroupResource

	namespaced bool
}

type catalog struct {
	options Options
	known   map[schema.GroupKind]kind
}

func newCatalog(options Options) *catalog {
	return &catalog{options: options, known: map[schema.GroupKind]kind{}}
}

func (k *catalog) learn(objects []*manifest.Object) {
	for _, object := range objects {
		if object.ID().GroupKind() == kinds.CRD {
			k.known[kinds.DefinedBy(object)] = kind{resourceDefinedBy(object), object.Text("spec", "scope") != "Cluster"}
		}
	}
}

func resourceDefinedBy(crd *manifest.Object) schema.GroupResource {
	return schema.GroupResource{Group: crd.Text("spec", "group"), Resource: crd.Text("spec", "names", "plural")}
}

// of asks the releases' own CRDs, then the cluster, then goes by convention and says so.
func (k *catalog) of(id manifest.ID) kind {
	if known, found := k.known[id.GroupKind()]; found {
		return known
	}
	if k.options.API != nil {
		if served, found := k.options.API.Resource(id.GroupKind().WithVersion("")); found {
			return kind{served.GroupResource(), served.Namespaced}
		}
	}
	guess := kind{GroupResource: conventional(id.GroupKind().WithVersion(""))}
	if kinds.BuiltIn(id.GroupKind()) {
		guess.namespaced = !kinds.ClusterScoped(id.GroupKind())
	} else {
		guess.namespaced = id.Namespace != "" || !strings.HasPrefix(id.Kind, "Cluster") && !strings.HasSuffix(id.Kind, "Class")
		k.options.Warn(fmt.Sprintf("assuming that %s is the %s resource %s; --topology cluster asks the cluster",
			id.Kind, map[bool]string{true: "namespaced", false: "cluster-wide"}[guess.namespaced], guess.GroupResource))
	}
	k.known[id.GroupKind()] = guess
	return guess
}

// conventional is a kind's resource as nearly all are named.
func conventional(kind schema.GroupVersionKind) schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	if stem, found := strings.CutSuffix(plural.Resource, "aies"); found { // as for Gateway
		plural.Resource = stem + "ays"
	}
	return plural.GroupResource()
}
