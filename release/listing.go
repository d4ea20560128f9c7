package release

import (
	"context"
	"path/filepath"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Listing is what a record remembers of the release file that applied it. It is used to tell a release that was removed
// from this file from the releases of other files. A file's path differs between clones, so a file is identified mainly
// by the releases that it lists.
type Listing struct {
	Environment string `json:"environment,omitempty"`
	// Releases is the sorted NAMESPACE/NAME of every release in the environment, whether it was selected or not.
	Releases []string `json:"releases,omitempty"`
	// Place is a hash of the file's path. It identifies a file whose only release has been renamed.
	Place string `json:"place,omitempty"`
}

// Listing returns the Listing of the file's environment. The releases' namespaces must have been filled in.
func (f *File) Listing() Listing {
	path, _ := filepath.Abs(f.Path())
	listing := Listing{Environment: f.Environment.Name, Place: hashOf(path)}
	for _, spec := range f.Releases {
		listing.Releases = append(listing.Releases, spec.qualifiedName())
	}
	slices.Sort(listing.Releases)
	return listing
}

// shouldReplace reports whether l differs enough from the stored listing to write the record. A different path alone,
// as in another clone, does not.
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

// Left lists the releases that were applied from a file and are still on the cluster, but are no longer in the file. If
// the user may not list Secrets in all namespaces, it looks only in the namespaces of the file's releases.
func (r *Runner) Left(ctx context.Context, file *File) ([]Summary, error) {
	namespaces := sets.New[string]()
	for _, spec := range file.Releases {
		namespaces.Insert(spec.Namespace)
	}
	summaries, err := r.List(ctx, "")
	if apierrors.IsForbidden(err) {
		summaries, err = r.listPermitted(ctx, sets.List(namespaces))
	}

	current := file.Listing()
	listed := sets.New(current.Releases...)
	return slices.DeleteFunc(summaries, func(summary Summary) bool {
		recorded := summary.listing
		samePath := recorded.Place == current.Place && namespaces.Has(summary.Namespace)
		fromThisFile := (listed.HasAny(recorded.Releases...) || samePath) && recorded.Environment == current.Environment
		return !fromThisFile || listed.Has(summary.Namespace+"/"+summary.Name) || summary.State == Deleted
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
