package apply

import (
	"context"
	"iter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// scope is a resource and a namespace, which is what one list or watch request covers.
type scope struct {
	resource  cluster.Resource
	namespace string
}

func (s scope) kind() schema.GroupKind {
	return schema.GroupKind{Group: s.resource.Group, Kind: s.resource.Kind}
}

func (a *Applier) objectClient(resource cluster.Resource, namespace string) dynamic.ResourceInterface {
	return a.Cluster.Dynamic.Resource(resource.GroupVersionResource).Namespace(namespace)
}

func (a *Applier) metadataClient(resource cluster.Resource, namespace string) metadata.ResourceInterface {
	return a.Cluster.Metadata.Resource(resource.GroupVersionResource).Namespace(namespace)
}

// preferredResource returns the resource of a built-in kind that every cluster serves.
func (a *Applier) preferredResource(kind schema.GroupKind) cluster.Resource {
	resource, _ := a.API.Resource(kind.WithVersion(""))
	return resource
}

// resourceFor returns the resource through which an entry's object can be read. It falls back to another version if the
// entry's version is no longer served, and to the recorded plural if discovery does not list the kind.
func (a *Applier) resourceFor(entry Entry) (cluster.Resource, bool) {
	if resource, served := a.API.Resource(entry.GroupKind().WithVersion(entry.Version)); served {
		return resource, true
	}
	if resource, served := a.API.Resource(entry.GroupKind().WithVersion("")); served || entry.Resource == "" {
		return resource, served
	}
	return cluster.Resource{
		GroupVersionResource: schema.GroupVersionResource{Group: entry.Group, Version: entry.Version, Resource: entry.Resource},
		Kind:                 entry.Kind,
		Namespaced:           entry.Namespace != "",
	}, !a.API.Unavailable(entry.Group)
}

// getObject reads a whole object. The values of a Secret are passed to the masker.
func (a *Applier) getObject(ctx context.Context, resource cluster.Resource, id manifest.ID) (*manifest.Object, error) {
	live, err := a.objectClient(resource, id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	object := manifest.New(live.Object)
	a.learnIfSecret(object)
	return object, nil
}

func (a *Applier) learnIfSecret(object *manifest.Object) {
	if mask.IsSecret(object) {
		a.masker().Learn(object)
	}
}

// learnSecrets reads the release's Secrets, so that their values are masked even in a run that has not rendered the
// chart.
func (a *Applier) learnSecrets(ctx context.Context, inventory Inventory) {
	secrets := filter(inventory, func(entry Entry) bool { return entry.GroupKind() == kindSecret })
	_ = forEach(ctx, secrets, func(entry Entry) error {
		resource, _ := a.resourceFor(entry)
		_, err := a.getObject(ctx, resource, entry.ID)
		return err
	})
}

// listAll lists the metadata of all objects in a scope. It falls back to whole objects, because some proxies reject
// metadata lists.
func (a *Applier) listAll(ctx context.Context, where scope, options metav1.ListOptions) ([]metav1.Object, error) {
	var objects []metav1.Object
	partial, err := a.metadataClient(where.resource, where.namespace).List(ctx, options)
	if err == nil {
		for i := range partial.Items {
			objects = append(objects, &partial.Items[i])
		}
		return objects, nil
	}
	if ctx.Err() != nil {
		return nil, err
	}
	whole, err := a.objectClient(where.resource, where.namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range whole.Items {
		objects = append(objects, &whole.Items[i])
	}
	return objects, nil
}

// listPods returns a workload's pods, or a Pod itself. It returns nil if they cannot be listed.
func (a *Applier) listPods(ctx context.Context, object *manifest.Object) []corev1.Pod {
	options := metav1.ListOptions{FieldSelector: byName(object.GetName())}
	if object.ID().GroupKind() != kindPod {
		selector, found := podSelector(object)
		if !found {
			return nil
		}
		options = metav1.ListOptions{LabelSelector: selector.String()}
	}
	pods, err := a.Cluster.Typed.CoreV1().Pods(object.GetNamespace()).List(ctx, options)
	if err != nil {
		return nil
	}
	return pods.Items
}

// podSelector returns a workload's spec.selector. found is false if that is not a label selector, or is empty.
func podSelector(workload *manifest.Object) (_ labels.Selector, found bool) {
	var spec metav1.LabelSelector
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(untyped.Map(workload.Field("spec", "selector")), &spec)
	if err != nil || spec.Size() == 0 {
		return nil, false
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec)
	return selector, err == nil
}

func byName(name string) string {
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

// listInAllNamespaces lists a resource page by page. The sequence ends after an error.
func (a *Applier) listInAllNamespaces(ctx context.Context, resource schema.GroupVersionResource) iter.Seq2[*manifest.Object, error] {
	return func(yield func(*manifest.Object, error) bool) {
		options := metav1.ListOptions{Limit: 500}
		for more := true; more; more = options.Continue != "" {
			page, err := a.Cluster.Dynamic.Resource(resource).List(ctx, options)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range page.Items {
				if !yield(manifest.New(item.Object), nil) {
					return
				}
			}
			options.Continue = page.GetContinue()
		}
	}
}
