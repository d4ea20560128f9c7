package release

import (
	"cmp"
	"context"
	"slices"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/manifest"
)

// History lists a release's revisions, oldest first.
func (r *Runner) History(ctx context.Context, namespace, name string) ([]Revision, error) {
	store := r.store(namespace, name)
	read, err := readRecord(ctx, store)
	if err != nil {
		return nil, err
	}
	if !read.hasRevision() {
		return nil, notFoundError(store)
	}
	return read.Revisions, nil
}

// DiffRevisions compares the objects of two stored revisions. If to is 0, it means the current revision.
func (r *Runner) DiffRevisions(ctx context.Context, namespace, name string, from, to int) (*Preview, error) {
	run, err := r.startRun(ctx, namespace, name, false)
	if err != nil {
		return nil, err
	}
	before, err := run.revisionObjects(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := run.revisionObjects(ctx, cmp.Or(to, run.saved.current().Number))
	if err != nil {
		return nil, err
	}
	run.learnLookedUpSecrets(ctx)
	changes := append([]Difference{}, diff.Objects(before, after, run.secrets.Masker())...)
	return &Preview{Name: name, Namespace: namespace, Changes: changes}, nil
}

func (r *run) revisionObjects(ctx context.Context, number int) ([]*manifest.Object, error) {
	revision, err := r.findStoredRevision(number)
	if err != nil {
		return nil, err
	}
	stored, err := r.getRevision(ctx, revision.Number)
	return slices.Concat(stored.crds, stored.objects), err
}
