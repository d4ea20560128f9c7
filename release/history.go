package release

import "context"

// History lists a release's revisions, oldest first.
func (r *Runner) History(ctx context.Context, namespace, name string) ([]Revision, error) {
	store := r.store(namespace, name)
	read, err := readRecord(ctx, store)
	if err != nil {
		return nil, err
	}
	if !read.hasRevision() {
		return nil, notFound(store)
	}
	return read.Revisions, nil
}
