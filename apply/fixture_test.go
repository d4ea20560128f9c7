package apply_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	. "github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// fixture is one release in a namespace of its own. It keeps the inventory as a record would.
// In manifests, NS stands for the namespace.
type fixture struct {
	*testing.T
	cluster         *testcluster.Cluster
	client          *cluster.Client
	name, namespace string

	inventory Inventory
	outcome   Outcome
	readiness Readiness
	options   Options
	execution Execution
	crds      string
	timeout   time.Duration

	mu     sync.Mutex
	events []string
	// kinds remembers every kind seen, so that tests name objects as Kind/name.
	kinds map[string]string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return fixtureOn(t, testcluster.Shared(t))
}

func fixtureOn(t *testing.T, c *testcluster.Cluster) *fixture {
	return &fixture{
		T: t, cluster: c, client: c.Client, name: "app", namespace: c.Namespace(t), timeout: time.Minute,
		options: Options{Now: time.Now()}, kinds: map[string]string{"Job": "batch/v1", "Pod": "v1", "PersistentVolumeClaim": "v1"},
	}
}

// sibling is another release in the same namespace.
func (f *fixture) sibling(name string) *fixture {
	return &fixture{T: f.T, cluster: f.cluster, client: f.client, name: name, namespace: f.namespace, timeout: f.timeout, kinds: f.kinds}
}

func (f *fixture) parse(documents ...string) []*manifest.Object {
	f.Helper()
	text := strings.ReplaceAll(strings.Join(documents, "\n---\n"), "NS", f.namespace)
	objects, err := manifest.Parse("chart/templates/all.yaml", []byte(text))
	f.must(err)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, object := range objects {
		f.kinds[object.GetKind()] = object.GetAPIVersion()
	}
	return objects
}

func (f *fixture) plan(ctx context.Context, documents ...string) (*Applier, *Plan, error) {
	api, err := f.client.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	applier := &Applier{Cluster: f.client, API: api, Name: f.name, Namespace: f.namespace, Readiness: f.readiness, Report: func(event Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, advice.Flags.Event(event))
	}}
	desired, err := applier.Desire(f.parse(documents...), f.parse(f.crds))
	if err != nil {
		return nil, nil, err
	}
	survey, err := applier.Survey(ctx, f.inventory)
	if err != nil {
		return nil, nil, err
	}
	plan, err := applier.Plan(ctx, desired, survey, f.options)
	return applier, plan, err
}

func (f *fixture) try(documents ...string) ([]Change, error) {
	ctx, cancel := context.WithTimeout(f.Context(), f.timeout)
	defer cancel()
	applier, plan, err := f.plan(ctx, documents...)
	if err != nil {
		return nil, err
	}
	changes, intent := plan.Changes(), plan.Inventory()
	f.outcome, err = applier.Execute(ctx, plan, f.execution)
	if !reflect.DeepEqual(changes, plan.Changes()) || !intent.Equal(plan.Inventory()) {
		f.Error("executing the plan has changed it")
	}
	f.inventory, f.options.Upgrade = f.outcome.Inventory, f.options.Upgrade || err == nil
	return changes, err
}

func (f *fixture) apply(documents ...string) []Change {
	f.Helper()
	changes, err := f.try(documents...)
	f.must(err)
	return changes
}

// applyWhile applies, and meanwhile plays the part of the cluster's controllers.
func (f *fixture) applyWhile(meanwhile func(), documents ...string) error {
	result := make(chan error, 1)
	go func() {
		_, err := f.try(documents...)
		result <- err
	}()
	meanwhile()
	return <-result
}

// refused expects an error with these words, and no write.
func (f *fixture) refused(words []string, documents ...string) {
	f.Helper()
	var err error
	if writes := f.writes(func() { _, err = f.try(documents...) }); len(writes) > 0 {
		f.Errorf("a refused apply wrote %v", writes)
	}
	f.wantError(err, words...)
}

// quiet expects an apply with no change and no write.
func (f *fixture) quiet(documents ...string) {
	f.Helper()
	writes := f.writes(func() { f.wantChanges(f.apply(documents...)) })
	if len(writes) > 0 {
		f.Errorf("an apply with nothing to change wrote %v", writes)
	}
}

func (f *fixture) requests(during func()) []testcluster.Request {
	before := len(f.cluster.Audit(f))
	during()
	return slices.DeleteFunc(slices.Clone(f.cluster.Audit(f)[before:]), func(r testcluster.Request) bool {
		return !strings.Contains(r.URI+"/", f.namespace+"/") && !strings.HasSuffix(r.Name, f.namespace)
	})
}

func (f *fixture) writes(during func()) []testcluster.Request {
	return slices.DeleteFunc(f.requests(during), func(r testcluster.Request) bool { return !r.Writes() })
}

func (f *fixture) resource(target string) (dynamic.ResourceInterface, string) {
	f.Helper()
	kind, name, _ := strings.Cut(strings.ReplaceAll(target, "NS", f.namespace), "/")
	f.mu.Lock()
	typed := metav1.TypeMeta{APIVersion: f.kinds[kind], Kind: kind}
	f.mu.Unlock()
	var resource cluster.Resource
	testcluster.Eventually(f, func() error {
		api, err := f.cluster.Client.Discover(f.Context())
		if err != nil {
			return err
		}
		resource, _ = api.Resource(typed.GroupVersionKind())
		if resource.Kind == "" {
			return fmt.Errorf("%v is not served", typed)
		}
		return nil
	})
	client := f.cluster.Client.Dynamic.Resource(resource.GroupVersionResource)
	if resource.Namespaced {
		return client.Namespace(f.namespace), name
	}
	return client, name
}

// live returns nil for an object that is gone or going.
func (f *fixture) live(target string) *manifest.Object {
	f.Helper()
	client, name := f.resource(target)
	live, err := client.Get(f.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.GetDeletionTimestamp() != nil {
		return nil
	}
	f.must(err)
	return manifest.New(live.Object)
}

func (f *fixture) await(target string) *manifest.Object {
	f.Helper()
	var live *manifest.Object
	testcluster.Eventually(f, func() error {
		live = f.live(target)
		if live == nil {
			return fmt.Errorf("%s does not exist", target)
		}
		return nil
	})
	return live
}

func (f *fixture) create(manager string, documents ...string) {
	f.Helper()
	for _, object := range f.parse(documents...) {
		client, _ := f.resource(object.ID().String())
		_, err := client.Create(f.Context(), &object.Unstructured, metav1.CreateOptions{FieldManager: manager})
		f.must(err)
	}
}

func (f *fixture) patch(manager, target, patch string, subresource ...string) {
	f.Helper()
	client, name := f.resource(target)
	kind := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	_, err := client.Patch(f.Context(), name, kind, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...)
	f.must(err)
}

func (f *fixture) remove(target string) {
	f.Helper()
	client, name := f.resource(target)
	f.must(client.Delete(f.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// want compares the field at a dotted path, as printed.
func (f *fixture) want(target, path, want string) {
	f.Helper()
	live := f.live(target)
	if live == nil {
		f.Fatalf("%s does not exist", target)
	}
	var node any = live.Object
	for segment := range strings.SplitSeq(path, ".") {
		if list := untyped.List(node); list != nil {
			node = list[segment[0]-'0']
		} else {
			node = untyped.Map(node)[segment]
		}
	}
	if got := fmt.Sprint(node); got != want {
		f.Errorf("%s has %s = %s, want %s", target, path, got, want)
	}
}

func (f *fixture) wantExists(exists bool, targets ...string) {
	f.Helper()
	for _, target := range targets {
		if got := f.live(target) != nil; got != exists {
			f.Errorf("%s exists: %t, want %t", target, got, exists)
		}
	}
}

func (f *fixture) wantChanges(changes []Change, want ...string) {
	f.Helper()
	var got []string
	for _, change := range changes {
		got = append(got, strings.ReplaceAll(fmt.Sprint(change.Action, " ", change.ID), f.namespace, "NS"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("changes (-want +got):\n%s", diff)
	}
}

// says reports whether the error, as the command line words it, has any of the phrases.
func says(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(advice.Flags.Error(err), phrase) })
}

func (f *fixture) wantError(err error, words ...string) {
	f.Helper()
	for _, word := range words {
		if !says(err, word) {
			f.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func (f *fixture) wantEvent(words string) {
	f.Helper()
	testcluster.Eventually(f, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !strings.Contains(strings.Join(f.events, "\n"), words) {
			return fmt.Errorf("no event has %q among %q", words, f.events)
		}
		return nil
	})
}
