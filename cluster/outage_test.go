package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func applyNote(ctx context.Context, client *cluster.Client, namespace, name, rest string, dryRun ...string) error {
	note := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, %s}", name, rest)
	_, err := client.Typed.CoreV1().ConfigMaps(namespace).Patch(ctx, name, types.ApplyYAMLPatchType, note, metav1.PatchOptions{FieldManager: "test", DryRun: dryRun})
	return err
}

// observed returns a client that tells of each attempt that fails to get an answer.
func observed(t *testing.T, access testcluster.Access, failed func()) *cluster.Client {
	config := rest.CopyConfig(access.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err != nil {
				failed()
			}
			return response, err
		})
	})
	client, err := cluster.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestNoFaultOfAFlakyProxyGetsThrough(t *testing.T) {
	c, ctx := testcluster.Shared(t), t.Context()
	var drops atomic.Int32
	namespace, client := c.Namespace(t), observed(t, c.Flaky(t, 1), func() { drops.Add(1) })
	for i := range 60 {
		name := fmt.Sprint("note-", i)
		if err := applyNote(ctx, client, namespace, name, ""); err != nil {
			t.Fatal(err)
		}
		watch, err := client.Typed.CoreV1().ConfigMaps(namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
		if err != nil {
			t.Fatal(err)
		}
		if note, ok := (<-watch.ResultChan()).Object.(*corev1.ConfigMap); !ok || note.Name != name {
			t.Fatalf("the watch of %s gave %v", name, note)
		}
		watch.Stop()
		if _, err := client.Discover(ctx); err != nil {
			t.Fatal(err)
		}
	}
	if drops.Load() == 0 {
		t.Error("the proxy dropped no connection")
	}
}

func TestAVerdictIsAskedForOnce(t *testing.T) {
	c := testcluster.Shared(t)
	var requests atomic.Int32
	access := c.Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		requests.Add(1)
		next.ServeHTTP(w, r)
	})
	err := applyNote(t.Context(), access.Client, c.Namespace(t), "a", "dta: {}")
	if apierr.Classify(err) != apierr.Malformed || requests.Load() != 1 {
		t.Errorf("%d requests gave %v", requests.Load(), err)
	}
}

func TestAFenceStopsOnlyWrites(t *testing.T) {
	c := testcluster.Shared(t)
	namespace, lost := c.Namespace(t), errors.New("the lock is lost")
	fenced := cluster.WithFence(t.Context(), func(ctx context.Context) error {
		// A fence may itself write, to renew its lock.
		return errors.Join(lost, applyNote(ctx, c.Client, namespace, "lock", ""))
	})
	if err := applyNote(fenced, c.Client, namespace, "stopped", ""); !errors.Is(err, lost) {
		t.Errorf("a write gave %v", err)
	}
	notes := c.Client.Typed.CoreV1().ConfigMaps(namespace)
	if err := notes.Delete(fenced, "lock", metav1.DeleteOptions{}); !errors.Is(err, lost) {
		t.Errorf("a delete gave %v", err)
	}
	if err := errors.Join(
		applyNote(fenced, c.Client, namespace, "tried", "", metav1.DryRunAll),
		applyNote(cluster.WithFence(fenced, nil), c.Client, namespace, "unfenced", ""),
	); err != nil {
		t.Error(err)
	}
	list, err := notes.List(fenced, metav1.ListOptions{})
	if err != nil || len(list.Items) != 2 || list.Items[0].Name != "lock" || list.Items[1].Name != "unfenced" {
		t.Errorf("got %v, %v", list.Items, err)
	}
}

func TestOnlyAFencedRequestWaitsForTheApiserver(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	// Unlike an administrator, this user is refused while the apiserver starts.
	user := c.User(t, "writer", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"*"}})
	open := func(context.Context) error { return nil }
	c.Stop(t)

	attempts := 0
	err := applyNote(t.Context(), observed(t, user, func() { attempts++ }), "default", "a", "")
	// The first attempt may find the old connection, and see it drop.
	if !apierr.Unreachable(err) || attempts > 2 {
		t.Errorf("with no fence, %d attempts gave %v", attempts, err)
	}

	ctx, cancel := context.WithCancel(cluster.WithFence(t.Context(), open))
	defer cancel()
	attempts = 0
	impatient := observed(t, user, func() {
		attempts++
		if attempts == 9 {
			cancel()
		}
	})
	if err := applyNote(ctx, impatient, "default", "a", ""); !apierr.Unreachable(err) || attempts != 9 {
		t.Errorf("until the context ended, %d attempts gave %v", attempts, err)
	}

	ctx, stop := context.WithCancel(cluster.WithFence(t.Context(), open))
	defer stop()
	var (
		writing sync.WaitGroup
		written atomic.Int32
	)
	writing.Go(func() {
		for written.Load() < 20 {
			if err := applyNote(ctx, user.Client, "default", "a", ""); err != nil {
				t.Error(err)
				return
			}
			written.Add(1)
		}
	})
	c.Restart(t, "")
	writing.Wait()
}

// No test can time a request to fall within a start, so a proxy gives the answers of one.
func TestTheAnswersOfAStartAreNotBelieved(t *testing.T) {
	c := testcluster.Shared(t)
	const noGroups = `{"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2"}`
	starts := map[string]func(path string, lists int32) http.HandlerFunc{
		"it restarts during the read": func(path string, lists int32) http.HandlerFunc {
			if path == "/apis" && lists <= 2 {
				return []http.HandlerFunc{cutOff, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, noGroups) }}[lists-1]
			}
			return nil
		},
		"it reads its roles between two requests": func() func(string, int32) http.HandlerFunc {
			var checks atomic.Int32
			return func(path string, lists int32) http.HandlerFunc {
				if path == "/readyz" && checks.Add(1) <= 2 {
					return answer(http.StatusForbidden, "forbidden")
				} else if path == "/apis" && lists == 1 {
					return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, noGroups) }
				}
				return nil
			}
		}(),
		"a proxy hides /readyz for good": func(path string, _ int32) http.HandlerFunc {
			if path == "/readyz" {
				return gateway(http.StatusForbidden)
			}
			return nil
		},
	}
	for name, start := range starts {
		var lists atomic.Int32
		api, err := c.Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path == "/apis" {
				lists.Add(1)
			}
			if handler := start(r.URL.Path, lists.Load()); handler != nil {
				next = handler
			}
			next.ServeHTTP(w, r)
		}).Client.Discover(t.Context())
		if err != nil || !slices.Contains(api.Versions(), "apps/v1") {
			t.Errorf("%s: apps/v1 is missing (%v)", name, err)
		}
	}
}

func TestARefusalAfterAnOutageIsDoubted(t *testing.T) {
	c := testcluster.Shared(t)
	var requests atomic.Int32
	access := c.Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		[]http.Handler{gateway(http.StatusServiceUnavailable), answer(http.StatusForbidden, "no roles yet"), next}[requests.Add(1)-1].ServeHTTP(w, r)
	})
	if err := applyNote(cluster.WithFence(t.Context(), func(context.Context) error { return nil }), access.Client, c.Namespace(t), "a", ""); err != nil {
		t.Error(err)
	}
}

func TestResourcesListsEachVersionOnce(t *testing.T) {
	api, err := testcluster.Shared(t).Client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var versions []string
	for _, resource := range api.Resources(schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}) {
		versions = append(versions, resource.Version)
	}
	if got := strings.Join(versions, " "); got != "v2 v1" {
		t.Errorf("got %q", got)
	}
}
