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
	// watch sends the inputs to feed at once, after each change, and after each reconcile request, until ctx ends.
	watch(ctx context.Context, feed *sourceFeed)
}

// sourceFeed connects a source to the leader.
type sourceFeed struct {
	*shared

	updates mailbox[inputs]
	// requests receives reconcile requests.
	requests mailbox[string]
	// lastBundle is the digest of the last leader's active bundle.
	lastBundle string
	// view is the cluster view that releases are rendered for.
	view atomic.Pointer[clusterView]
}

// inputs is one update from a source.
type inputs struct {
	// file is nil if there is no usable release file. If both file and err are set, err says why a newer file cannot be
	// used.
	file *release.File
	err  error
	// reason is the reason to give err in an Event and a condition.
	reason string
	// pending is set until the source has been polled once. The error that the last leader stored is reported until
	// then.
	pending bool
	// fingerprints cover the files that each release names. loader reads those files.
	fingerprints map[releaseKey]fingerprint
	loader       loader
	// digest is set if the file comes from a bundle.
	digest string
	// request is the last reconcile request that was received before these inputs were read.
	request string
}

func (in inputs) equal(other inputs) bool {
	return reflect.DeepEqual(in.file, other.file) && maps.Equal(in.fingerprints, other.fingerprints) && fmt.Sprint(in.err) == fmt.Sprint(other.err)
}

// loader reads a release's chart and values. fetched is the last result that had a remote chart, which it may reuse.
type loader interface {
	load(ctx context.Context, task task, fetched *release.Prepared) (loadResult, error)
}

// forEnvironment returns the release file for the operator's environment, with a namespace for every release.
func (o *Options) forEnvironment(whole *release.File) (*release.File, error) {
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
	// FS is usually an embed.FS. Write //go:embed all:DIRECTORY, or Go leaves out files such as _helpers.tpl.
	FS       fs.FS
	Releases []release.Spec
	// ClusterOperator names the object to report status to, on a cluster that has OpenShift's API.
	ClusterOperator string
}

func (e Embedded) watch(ctx context.Context, feed *sourceFeed) {
	file := &release.File{Releases: slices.Clone(e.Releases), Operator: release.Operator{ClusterOperator: e.ClusterOperator}}
	in := inputs{loader: &e, reason: reasonFileBroken, err: file.DefaultNamespace(feed.options.Namespace)}
	if len(file.Releases) == 0 {
		in.err = errors.New("no release is embedded")
	}
	if in.err == nil {
		in.file = file
	}
	for {
		feed.updates.put(in)
		select {
		case <-ctx.Done():
			return
		case in.request = <-feed.requests:
		}
	}
}

func (e *Embedded) load(ctx context.Context, task task, _ *release.Prepared) (loadResult, error) {
	prepared, err := release.PrepareFS(ctx, e.FS, task.spec)
	return loadResult{prepared: prepared}, err
}
