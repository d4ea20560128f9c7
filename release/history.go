package release

import "context"

// History lists a release's revisions, oldest first.
func (r *Runner) History(ctx context.Context, namespace, name string) ([]Revision, error) {
	store := r.store(namespace, name)
	read, err := store.read(ctx)
	if err != nil {
		return nil, err
	}
	if read.current() == nil {
		return nil, store.notFound()
	}
	return read.Revisions, nil
}
