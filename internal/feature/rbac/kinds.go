package rbac

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// kind is the resource and scope of a kind, which is what RBAC rules need.
type kind struct {
	schema.GroupResource

	namespaced bool
}

type kindCatalog struct {
	options Options
	known   map[schema.GroupKind]kind
}

func newKindCatalog(options Options) *kindCatalog {
	return &kindCatalog{options: options, known: map[schema.GroupKind]kind{}}
}

func (k *kindCatalog) addCRDs(objects []*manifest.Object) {
	for _, object := range objects {
		if object.ID().GroupKind() == kinds.CRD {
			k.known[kinds.DefinedBy(object)] = kind{resourceDefinedBy(object), object.Text("spec", "scope") != "Cluster"}
		}
	}
}

func resourceDefinedBy(crd *manifest.Object) schema.GroupResource {
	return schema.GroupResource{Group: crd.Text("spec", "group"), Resource: crd.Text("spec", "names", "plural")}
}

// resolve looks in the releases' own CRDs and then asks the cluster. Failing that, it guesses, with a warning for a
// custom kind.
func (k *kindCatalog) resolve(id manifest.ID) kind {
	if known, found := k.known[id.GroupKind()]; found {
		return known
	}
	if k.options.API != nil {
		if served, found := k.options.API.Resource(id.GroupKind().WithVersion("")); found {
			return kind{served.GroupResource(), served.Namespaced}
		}
	}
	guess := kind{GroupResource: conventionalResource(id.GroupKind().WithVersion(""))}
	if kinds.BuiltIn(id.GroupKind()) {
		guess.namespaced = !kinds.ClusterScoped(id.GroupKind())
	} else {
		guess.namespaced = id.Namespace != "" || !strings.HasPrefix(id.Kind, "Cluster") && !strings.HasSuffix(id.Kind, "Class")
		scope := "cluster-wide"
		if guess.namespaced {
			scope = "namespaced"
		}
		k.options.Warn(fmt.Sprintf("assuming that %s is the %s resource %s; --topology cluster asks the cluster", id.Kind, scope, guess.GroupResource))
	}
	k.known[id.GroupKind()] = guess
	return guess
}

// conventionalResource returns the lower-case plural of a kind, which is how nearly all resources are named.
func conventionalResource(kind schema.GroupVersionKind) schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	if stem, found := strings.CutSuffix(plural.Resource, "aies"); found { // The library turns Gateway into gatewaies.
		plural.Resource = stem + "ays"
	}
	return plural.GroupResource()
}
