package corpus_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/topoform/topoform/manifest"
)

// installed is an object that Helm or topoform made.
type installed struct {
	resource schema.GroupVersionResource
	metav1.ObjectMeta
}

// installed reads every kind, so that it misses nothing which either tool has lost track of.
func (s *shell) installed(ctx context.Context) []installed {
	s.t.Helper()
	// A chart's own aggregated API never answers here, which leaves the rest of discovery good.
	served, _ := s.Client.Typed.Discovery().ServerPreferredResources()
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served))
	s.must(err)

	var (
		found []installed
		mutex sync.Mutex
		lists errgroup.Group
	)
	for resource := range resources {
		if resource.Resource == "events" {
			continue
		}
		lists.Go(func() error {
			list, err := s.Client.Metadata.Resource(resource).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
				return nil
			} else if err != nil {
				return err
			}
			mutex.Lock()
			defer mutex.Unlock()
			for _, item := range list.Items {
				if slices.ContainsFunc(item.ManagedFields, deployed) && item.Labels["owner"] != "helm" {
					found = append(found, installed{resource, item.ObjectMeta})
				}
			}
			return nil
		})
	}
	s.must(lists.Wait())
	return found
}

func deployed(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, "helm") || strings.HasPrefix(entry.Manager, "topoform/")
}

// wipe removes what was installed, so that charts which share a CRD or a name can follow each other.
func (s *shell) wipe() {
	s.t.Helper()
	ctx := context.WithoutCancel(s.t.Context())
	// Webhooks go first, since nothing answers them.
	admission := s.Client.Typed.AdmissionregistrationV1()
	s.must(admission.ValidatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.must(admission.MutatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.must(wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		left := s.installed(ctx)
		for _, object := range left {
			// What fails here is still there on the next round.
			client := s.Client.Metadata.Resource(object.resource).Namespace(object.Namespace)
			_ = client.Delete(ctx, object.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
			switch object.resource.Resource {
			case "customresourcedefinitions":
			case "namespaces":
				_, _ = s.Client.Typed.CoreV1().Namespaces().Finalize(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.Name}}, metav1.UpdateOptions{})
			default:
				if object.DeletionTimestamp != nil {
					_, _ = client.Patch(ctx, object.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
				}
			}
		}
		return len(left) == 0, nil
	}))
}

// state is what must survive a change of tools, by resource, namespace and name.
type state struct {
	UIDs map[string]types.UID
	// Secrets holds a hash for each key.
	Secrets      map[string]string
	PodTemplates map[string]any
}

func (s *shell) state() state {
	s.t.Helper()
	ctx := s.t.Context()
	now := state{map[string]types.UID{}, map[string]string{}, map[string]any{}}
	for _, object := range s.installed(ctx) {
		key := fmt.Sprintf("%s/%s/%s", object.resource.Resource, object.Namespace, object.Name)
		now.UIDs[key] = object.UID
		if !slices.Contains([]string{"secrets", "deployments", "statefulsets", "daemonsets", "jobs", "cronjobs"}, object.resource.Resource) {
			continue
		}
		content, err := s.Client.Dynamic.Resource(object.resource).Namespace(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
		s.must(err)
		live := manifest.New(content.Object)
		data, _ := live.Field("data").(map[string]any)
		for name, value := range data {
			now.Secrets[key+"/"+name] = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, value)))
		}
		if live.GetKind() != "Secret" {
			now.PodTemplates[key] = []any{live.Field("spec", "template"), live.Field("spec", "jobTemplate")}
		}
	}
	return now
}

func (s *shell) wantState(after string, want state, options ...cmp.Option) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.state(), options...); diff != "" {
		s.t.Fatalf("after %s (-want +got):\n%.4000s", after, diff)
	}
}
