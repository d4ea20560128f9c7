package helmrelease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/parallel"
)

const readsAtOnce = 8

// revision is what the labels of one of Helm's Secrets tell.
type revision struct {
	namespace, release, secret, status string
	number                             int
}

// Last returns Helm's release of that name, or nil if there is none or it was uninstalled.
func Last(ctx context.Context, client *cluster.Client, namespace, name string) (*Release, error) {
	releases, err := find(ctx, client, namespace, labels.Set{"owner": "helm", "name": name})
	if len(releases) == 0 {
		return nil, err
	}
	return releases[0], nil
}

// List returns Helm's releases in a namespace, or in all if it is empty, by namespace and name.
func List(ctx context.Context, client *cluster.Client, namespace string) ([]*Release, error) {
	return find(ctx, client, namespace, labels.Set{"owner": "helm"})
}

func find(ctx context.Context, client *cluster.Client, namespace string, selector labels.Set) ([]*Release, error) {
	histories, err := listHistories(ctx, client, namespace, selector)
	if err != nil {
		return nil, err
	}
	histories = slices.DeleteFunc(histories, func(history []revision) bool { return history[0].status == uninstalled })

	releases := make([]*Release, len(histories))
	group, ctx := parallel.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, history := range histories {
		group.Go(func() (err error) {
			releases[i], err = read(ctx, client, history)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return releases, nil
}

// listHistories returns each release's revisions, newest first. It lists metadata alone, as every
// revision holds a whole chart.
func listHistories(ctx context.Context, client *cluster.Client, namespace string, selector labels.Set) ([][]revision, error) {
	valid, err := labels.ValidatedSelectorFromSet(selector)
	if err != nil {
		return nil, fmt.Errorf("not the name of a Helm release: %w", err)
	}
	secrets, err := client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: valid.String(), FieldSelector: "type=helm.sh/release.v1"})
	if err != nil {
		return nil, fmt.Errorf("looking for Helm's releases: %w", err)
	}
	var revisions []revision
	for _, secret := range secrets.Items {
		number, _ := strconv.Atoi(secret.Labels["version"])
		revisions = append(revisions, revision{secret.Namespace, secret.Labels["name"], secret.Name, secret.Labels["status"], number})
	}
	slices.SortFunc(revisions, func(a, b revision) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.release, b.release), cmp.Compare(b.number, a.number))
	})

	var histories [][]revision
	for i, next := range revisions {
		if i == 0 || next.namespace != revisions[i-1].namespace || next.release != revisions[i-1].release {
			histories = append(histories, nil)
		}
		histories[len(histories)-1] = append(histories[len(histories)-1], next)
	}
	return histories, nil
}

func read(ctx context.Context, client *cluster.Client, history []revision) (*Release, error) {
	newest := history[0]
	release := &Release{Name: newest.release, Namespace: newest.namespace, Revision: newest.number, Status: newest.status}

	// A failed rollback leaves none deployed. The newest superseded one is then the last that was.
	settled := slices.IndexFunc(history, func(r revision) bool { return r.status == Deployed })
	if settled < 0 {
		settled = slices.IndexFunc(history, func(r revision) bool { return r.status == superseded })
	}
	if settled >= 0 {
		history = history[:settled+1]
	}
	for i, revision := range history {
		secret, err := client.Typed.CoreV1().Secrets(revision.namespace).Get(ctx, revision.secret, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading Helm's release %s: %w", release.Name, err)
		}
		stored, err := decode(secret.Data["release"])
		if err != nil {
			return nil, fmt.Errorf("reading Secret/%s in %s: %w", revision.secret, revision.namespace, err)
		}
		if i != max(settled, 0) {
			release.Unsettled = append(release.Unsettled, stored.Manifest)
			continue
		}
		release.Chart, release.Values, release.Manifest = stored.Chart, stored.Config, stored.Manifest
		release.ByHelm4 = stored.ApplyMethod != ""
		release.LastDeployed, _ = time.Parse(time.RFC3339, stored.Info.LastDeployed)
	}
	return release, nil
}
