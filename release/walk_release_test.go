package release

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// offlineRelease keeps in memory what a Runner keeps in a cluster, and in the same order: the record first,
// then the objects, and last the pruning.
type offlineRelease struct {
	*testing.T
	live      map[string]*manifest.Object
	generated render.Generated
	revisions []render.Rendered
	lookedUp  map[string]bool
}

func (r *offlineRelease) read(_ context.Context, _, kind, _, name string) (map[string]any, error) {
	if object := r.live[name]; object != nil && kind == "Secret" {
		return object.Object, nil
	}
	return nil, nil
}

func (r *offlineRelease) render(chart fs.FS, regenerate manifest.Targets) (render.Rendered, error) {
	prepared, err := PrepareFS(r.Context(), chart, Spec{Name: "app", Chart: "chart"})
	if err != nil {
		return render.Rendered{}, err
	}
	r.lookedUp = map[string]bool{}
	out, err := prepared.Render(r.Context(), render.Environment{
		Generated: r.generated, LiveValues: render.Upgrading, Regenerate: regenerate, Release: render.ReleaseInfo{Upgrade: len(r.revisions) > 0},
		Read: r.read,
		Lookup: func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
			r.lookedUp[name] = true
			return r.read(ctx, apiVersion, kind, namespace, name)
		},
	})
	if err != nil {
		return render.Rendered{}, err
	}
	objects, err := out.Objects()
	return render.Rendered{Objects: objects, Generated: out.Generated, Namespace: "default"}, err
}

func (r *offlineRelease) record(revision render.Rendered) {
	stored, err := json.Marshal(revision.Generated)
	if err != nil || json.Unmarshal(stored, &r.generated) != nil {
		r.Fatalf("the generated values cannot be stored: %v", err)
	}
	r.revisions = append(r.revisions, revision)
}

func (r *offlineRelease) write(objects []*manifest.Object) {
	for _, object := range objects {
		if object.GetKind() == "Secret" {
			r.live[object.GetName()] = object.AsStored()
		}
	}
}

func (r *offlineRelease) rollOut(revision render.Rendered) {
	r.record(revision)
	clear(r.live)
	r.write(revision.Objects)
}

func (r *offlineRelease) apply(chart fs.FS, regenerate manifest.Targets) error {
	revision, err := r.render(chart, regenerate)
	if err == nil {
		r.rollOut(revision)
	}
	return err
}

func (r *offlineRelease) kill(chart fs.FS, random *rand.Rand) {
	revision, err := r.render(chart, nil)
	if err != nil {
		r.Fatal(err)
	}
	r.record(revision)
	r.write(slices.DeleteFunc(slices.Clone(revision.Objects), func(*manifest.Object) bool { return random.IntN(2) == 0 }))
}

func (r *offlineRelease) rollBack(random *rand.Rand) (bool, error) {
	today := r.revisions[len(r.revisions)-1]
	today.Generated = r.generated
	revision, err := today.RollBackTo(r.Context(), oneOf(random, r.revisions), func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		if !r.lookedUp[name] {
			return nil, nil
		}
		return r.read(ctx, apiVersion, kind, namespace, name)
	})
	r.rollOut(revision)
	return true, err
}

func (r *offlineRelease) uninstall() error {
	clear(r.live)
	r.revisions = nil
	return nil
}

func (r *offlineRelease) loseSecrets() { clear(r.live) }

func (r *offlineRelease) secrets() map[string]map[string][]byte {
	secrets := map[string]map[string][]byte{}
	for name, object := range r.live {
		secret, err := manifest.As[corev1.Secret](object)
		if err != nil {
			r.Fatal(err)
		}
		secrets[name] = secret.Data
	}
	return secrets
}

// liveRelease is a release on a real apiserver.
type liveRelease struct{ *fixture }

func (r liveRelease) applyWith(runner *Runner, chart fs.FS, regenerate manifest.Targets) error {
	spec := r.spec
	// A Secret that the chart has looked up would otherwise outlast its template.
	spec.Chart, spec.Regenerate, spec.AllowDelete = "chart", regenerate, manifest.Targets{"Secret/*"}
	prepared, err := PrepareFS(r.Context(), chart, spec)
	if err == nil {
		_, err = runner.Apply(r.Context(), prepared, ApplyOptions{})
	}
	return err
}

func (r liveRelease) apply(chart fs.FS, regenerate manifest.Targets) error {
	return r.applyWith(r.runner, chart, regenerate)
}

func (r liveRelease) kill(chart fs.FS, random *rand.Rand) {
	broken, config := &fault{at: 5 + random.Int32N(25), fatal: true, delivered: random.IntN(2) == 0}, rest.CopyConfig(r.cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		broken.next = next
		return broken
	})
	client, err := cluster.New(config)
	r.must(err)
	_ = r.applyWith(&Runner{Cluster: client}, chart, nil)
	r.takeLock()
}

func (r liveRelease) rollBack(random *rand.Rand) (bool, error) {
	revisions, err := r.runner.History(r.Context(), r.spec.Namespace, r.spec.Name)
	r.must(err)
	revisions = slices.DeleteFunc(revisions, func(revision Revision) bool { return !revision.Stored })
	if len(revisions) == 0 {
		return false, nil
	}
	policy := Policy{NoWait: true, AllowDelete: manifest.Targets{"Secret/*"}}
	_, err = r.runner.Rollback(r.Context(), r.spec.Namespace, r.spec.Name, oneOf(random, revisions).Number, policy)
	return true, err
}

func (r liveRelease) uninstall() error {
	_, err := r.runner.Delete(r.Context(), r.spec.Namespace, r.spec.Name, Policy{NoWait: true})
	return err
}

func (r liveRelease) loseSecrets() {
	for name := range maps.Keys(r.secrets()) {
		r.must(r.cluster.Client.Typed.CoreV1().Secrets(r.spec.Namespace).Delete(r.Context(), name, metav1.DeleteOptions{}))
	}
}

func (r liveRelease) secrets() map[string]map[string][]byte {
	list, err := r.cluster.Client.Typed.CoreV1().Secrets(r.spec.Namespace).List(r.Context(), metav1.ListOptions{LabelSelector: apply.ReleaseLabel})
	r.must(err)
	secrets := map[string]map[string][]byte{}
	for _, secret := range list.Items {
		secrets[secret.Name] = secret.Data
	}
	return secrets
}
