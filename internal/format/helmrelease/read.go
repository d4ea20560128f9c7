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
	"github.com/topoform/topoform/internal/base/parallel"
)

const maxConcurrentReads = 8

// revision is what the labels of one of Helm's Secrets say about it.
type revision struct {
	namespace, release, secret, status string
	number                             int
}

// Last returns Helm's release of that name, or nil if there is none or it was uninstalled.
func Last(ctx context.Context, client *cluster.Client, namespace, name string) (*Release, error) {
	releases, err := findReleases(ctx, client, namespace, labels.Set{"owner": "helm", "name": name})
	if len(releases) == 0 {
		return nil, err
	}
	return releases[0], nil
}

// List returns Helm's releases in a namespace, or in all if it is empty, by namespace and name.
func List(ctx context.Context, client *cluster.Client, namespace string) ([]*Release, error) {
	return findReleases(ctx, client, namespace, labels.Set{"owner": "helm"})
}

func findReleases(ctx context.Context, client *cluster.Client, namespace string, selector labels.Set) ([]*Release, error) {
	histories, err := listHistories(ctx, client, namespace, selector)
	if err != nil {
		return nil, err
	}
	histories = slices.DeleteFunc(histories, func(history []revision) bool { return history[0].status == uninstalled })

	releases := make([]*Release, len(histories))
	group, ctx := parallel.WithContext(ctx)
	group.SetLimit(maxConcurrentReads)
	for i, history := range histories {
		group.Go(func() (err error) {
			releases[i], err = readRelease(ctx, client, history)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return releases, nil
}

// listHistories returns each release's revisions, newest first. It lists only metadata, because every Secret holds a
// whole chart.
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

func readRelease(ctx context.Context, client *cluster.Client, history []revision) (*Release, error) {
	newest := history[0]
	release := &Release{Name: newest.release, Namespace: newest.namespace, Revision: newest.number, Status: newest.status}

	// After a failed rollback no revision is marked as deployed. The newest superseded one was then the last to be.
	deployed := slices.IndexFunc(history, func(r revision) bool { return r.status == Deployed })
	if deployed < 0 {
		deployed = slices.IndexFunc(history, func(r revision) bool { return r.status == superseded })
	}
	recent := history
	if deployed >= 0 {
		recent = history[:deployed+1]
	}
	for i, revision := range recent {
		stored, err := revision.read(ctx, client)
		if err != nil {
			return nil, err
		}
		if i != max(deployed, 0) {
			release.LaterManifests = append(release.LaterManifests, stored.Manifest)
			continue
		}
		release.Chart = stored.Chart
		release.Values = stored.Config
		release.Manifest = stored.Manifest
		release.ByHelm4, err = isRenderedByHelm4(ctx, client, stored, history[i+1:])
		if err != nil {
			return nil, err
		}
		release.LastDeployed, _ = time.Parse(time.RFC3339, stored.Info.LastDeployed)
	}
	return release, nil
}

func (r revision) read(ctx context.Context, client *cluster.Client) (*storedRevision, error) {
	secret, err := client.Typed.CoreV1().Secrets(r.namespace).Get(ctx, r.secret, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading Helm's release %s: %w", r.release, err)
	}
	stored, err := decode(secret.Data["release"])
	if err != nil {
		return nil, fmt.Errorf("reading Secret/%s in %s: %w", r.secret, r.namespace, err)
	}
	return stored, nil
}

// isRenderedByHelm4 reports whether Helm 4 rendered a revision's manifest. A rollback only copies a manifest, so it is
// followed back to the revision that it copied.
func isRenderedByHelm4(ctx context.Context, client *cluster.Client, stored *storedRevision, older []revision) (bool, error) {
	for _, revision := range older {
		if stored.Info.Description == fmt.Sprint("Rollback to ", revision.number) {
			var err error
			stored, err = revision.read(ctx, client)
			if err != nil {
				return false, err
			}
		}
	}
	return stored.ApplyMethod != "", nil
}
