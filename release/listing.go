package release

import (
	"context"
	"path/filepath"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Listing is what a record knows of the release file that applied it, so that a release which has left the file can be
// told from those of other files. A file has no name that is the same in every clone, so it is known by its releases.
type Listing struct {
	Environment string `json:"environment,omitempty"`
	// Releases has NAMESPACE/NAME of all in the environment, picked or not, in order.
	Releases []string `json:"releases,omitempty"`
	// Place is a digest of the file's path. It knows a file again whose only release was renamed.
	Place string `json:"place,omitempty"`
}

// Listing returns that of the file's environment. Its releases must have their namespaces.
func (f *File) Listing() Listing {
	path, _ := filepath.Abs(f.Path())
	listing := Listing{Environment: f.Environment.Name, Place: hashOf(path)}
	for _, spec := range f.Releases {
		listing.Releases = append(listing.Releases, spec.qualifiedName())
	}
	slices.Sort(listing.Releases)
	return listing
}

// shouldReplace reports whether a record with the stored listing is worth a write. Another clone's path is not.
func (l Listing) shouldReplace(stored Listing) bool {
	return len(l.Releases) > 0 && (l.Environment != stored.Environment || !slices.Equal(l.Releases, stored.Releases))
}

func (l Listing) toStore(stored Listing) Listing {
	if l.shouldReplace(stored) {
		return l
	}
	return stored
}

func (r *Runner) updateListing(ctx context.Context, spec Spec, listing Listing) error {
	return r.updateRecord(ctx, spec.Namespace, spec.Name, func(next record) record {
		next.Listing = listing.toStore(next.Listing)
		return next
	})
}

// Left lists the releases that were applied from a file, are still on the cluster, and are no longer in the file.
// Without the right to look in every namespace, it looks in those of the file's releases.
func (r *Runner) Left(ctx context.Context, file *File) ([]Summary, error) {
	namespaces := sets.New[string]()
	for _, spec := range file.Releases {
		namespaces.Insert(spec.Namespace)
	}
	summaries, err := r.List(ctx, "")
	if apierrors.IsForbidden(err) {
		summaries, err = r.listPermitted(ctx, sets.List(namespaces))
	}

	now := file.Listing()
	listed := sets.New(now.Releases...)
	return slices.DeleteFunc(summaries, func(summary Summary) bool {
		then := summary.listing
		sameFile := listed.HasAny(then.Releases...) || then.Place == now.Place && namespaces.Has(summary.Namespace)
		return !sameFile || then.Environment != now.Environment || listed.Has(summary.Namespace+"/"+summary.Name) || summary.State == Deleted
	}), err
}

func (r *Runner) listPermitted(ctx context.Context, namespaces []string) ([]Summary, error) {
	var all []Summary
	for _, namespace := range namespaces {
		summaries, err := r.List(ctx, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		all = append(all, summaries...)
	}
	return all, nil
}
