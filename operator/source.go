package operator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/topoform/topoform/release"
)

const reasonFileBroken = "ReleaseFileBroken"

// Source is where an operator's releases come from: a [File], a [Bundle], or [Embedded] in the program.
type Source interface {
	// follow tells the inputs at once, and then each change and the answer to each request, until ctx ends.
	follow(ctx context.Context, feed *feed)
}

// feed connects a source to the leader.
type feed struct {
	*shared

	news mailbox[inputs]
	// requests are those for a reconcile.
	requests mailbox[string]
	// lastBundle is the digest of the bundle that the last leader had in force.
	lastBundle string
	// seen is the cluster as releases are rendered for it.
	seen atomic.Pointer[observation]
}

// inputs is what a source has to say.
type inputs struct {
	// file is nil if there is none to go by. err, beside a file too, is why a newer one is not to be had.
	file *release.File
	err  error
	// reason is that of the Event and the condition for err.
	reason string
	// pending is set until the source has had its first look. What the last leader said of it stands until then.
	pending bool
	// stamps change with each release's own files, which loader reads.
	stamps map[key]stamp
	loader loader
	// digest is that of the bundle which the file is from.
	digest string
	// request is the last request for a reconcile that these inputs answer.
	request string
}

func (in inputs) same(other inputs) bool {
	return reflect.DeepEqual(in.file, other.file) && maps.Equal(in.stamps, other.stamps) && fmt.Sprint(in.err) == fmt.Sprint(other.err)
}

// loader reads a release's chart and values. It is given the last remote chart, which it may use again.
type loader interface {
	load(ctx context.Context, task task, fetched *release.Prepared) (loaded, error)
}

// narrow returns the file's releases for this operator's environment, each with a namespace.
func (o *Options) narrow(whole *release.File) (*release.File, error) {
	file, err := whole.In(o.Environment)
	if err != nil {
		return nil, err
	}
	if err := file.DefaultNamespace(o.Namespace); err != nil {
		return nil, fmt.Errorf("%s: %w", whole.Path(), err)
	}
	return file, nil
}

// Embedded is a [Source] that never changes: releases whose charts and files of values are in FS.
type Embedded struct {
	// FS is an embed.FS, say. Write //go:embed all:FOLDER, or Go leaves out files such as _helpers.tpl.
	FS       fs.FS
	Releases []release.Spec
	// ClusterOperator is the name under which to report, where OpenShift's API exists.
	ClusterOperator string
}

func (e Embedded) follow(ctx context.Context, feed *feed) {
	file := &release.File{Releases: slices.Clone(e.Releases), Operator: release.Operator{ClusterOperator: e.ClusterOperator}}
	in := inputs{loader: &e, reason: reasonFileBroken, err: file.DefaultNamespace(feed.options.Namespace)}
	if len(file.Releases) == 0 {
		in.err = errors.New("no release is embedded")
	}
	if in.err == nil {
		in.file = file
	}
	for {
		feed.news.put(in)
		select {
		case <-ctx.Done():
			return
		case in.request = <-feed.requests:
		}
	}
}

func (e *Embedded) load(ctx context.Context, task task, _ *release.Prepared) (loaded, error) {
	prepared, err := release.PrepareFS(ctx, e.FS, task.spec)
	return loaded{prepared: prepared}, err
}
