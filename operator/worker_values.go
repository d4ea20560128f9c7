package operator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metadataclient "k8s.io/client-go/metadata"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
)

// valuesObject is a Secret or a ConfigMap that valuesFrom names, at the version that was loaded. That is "" if it is absent.
type valuesObject struct{ kind, name, version string }

func (o valuesObject) client(client *cluster.Client, namespace string) metadataclient.ResourceInterface {
	resource := map[string]string{"Secret": "secrets", "ConfigMap": "configmaps"}[o.kind]
	return client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace)
}

func versionOfObject(live *metadata) string {
	if live == nil {
		return ""
	}
	return live.ResourceVersion
}

// readValuesObjects leaves their content to each apply. Their versions make a change count as new values, which wait
// for health and are rolled back as those of a file are.
func readValuesObjects(ctx context.Context, client *cluster.Client, spec release.Spec) ([]valuesObject, error) {
	var objects []valuesObject
	for _, from := range spec.ValuesFrom {
		object := valuesObject{kind: from.Kind, name: from.Name}
		live, err := object.client(client, spec.Namespace).Get(ctx, from.Name, metav1.GetOptions{})
		if cluster.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("valuesFrom: %w", err)
		}
		object.version = versionOfObject(live)
		objects = append(objects, object)
	}
	return objects, nil
}

func (o valuesObject) watch(ctx context.Context, client *cluster.Client, namespace string, changed signal) {
	follow(ctx, o.kind+" "+o.name, o.client(client, namespace), named(o.name), func(seen map[string]*metadata, _ bool) {
		if versionOfObject(seen[o.name]) != o.version && ctx.Err() == nil {
			changed.notify()
		}
	})
}
