package operator

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metadataclient "k8s.io/client-go/metadata"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
)

// valuesObject is a Secret or ConfigMap that valuesFrom names. version is its resourceVersion at the last load, or ""
// if it did not exist.
type valuesObject struct {
	resource      schema.GroupVersionResource
	name, version string
}

func (o valuesObject) client(client *cluster.Client, namespace string) metadataclient.ResourceInterface {
	return client.Metadata.Resource(o.resource).Namespace(namespace)
}

func resourceVersionOf(live *metadata) string {
	if live == nil {
		return ""
	}
	return live.ResourceVersion
}

// readValuesObjects reads only the objects' versions; each apply reads their content. The versions make an edit count
// as new values, so that the apply waits for health and rolls back as it does for an edited file.
func readValuesObjects(ctx context.Context, client *cluster.Client, spec release.Spec) ([]valuesObject, error) {
	var objects []valuesObject
	for _, from := range spec.ValuesFrom {
		object, err := readValuesObject(ctx, client, spec.Namespace, from)
		if err != nil {
			return nil, fmt.Errorf("valuesFrom: %w", err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func readValuesObject(ctx context.Context, client *cluster.Client, namespace string, from release.ValuesReference) (valuesObject, error) {
	object := valuesObject{resource: from.Resource(), name: from.Name}
	live, err := object.client(client, namespace).Get(ctx, from.Name, metav1.GetOptions{})
	object.version = resourceVersionOf(live)
	return object, cluster.IgnoreNotFound(err)
}

func (o valuesObject) watch(ctx context.Context, client *cluster.Client, namespace string, changed signal) {
	listAndWatch(ctx, o.resource.Resource+"/"+o.name, o.client(client, namespace), selectByName(o.name), func(seen map[string]*metadata, _ bool) {
		if resourceVersionOf(seen[o.name]) != o.version && ctx.Err() == nil {
			changed.notify()
		}
	})
}
