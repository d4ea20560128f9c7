package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/remote"
)

// DefaultInterval is that of a [Bundle] which gives none.
const DefaultInterval = time.Minute

const (
	// jitter is the share by which a poll may come early, so that the clusters of a fleet drift apart.
	jitter = 0.2
	// pullTimeout allows for a large bundle on a slow link.
	pullTimeout = 10 * time.Minute
	// keptOpen is how many bundles stay unpacked. A release's last good inputs may read an earlier one's facts or post-renderer.
	keptOpen = 3

	reasonUnavailable = "BundleUnavailable"
	reasonRefused     = "BundleRefused"
)

// Bundle is a [Source] that follows what `topoform push` has published.
//
// A new bundle is put in force only if it is signed, if it loads and renders for this cluster, and if the operator has
// the rights that it takes. The one in force is kept in Secrets beside the Lease, so a restart needs no registry.
type Bundle struct {
	// Location is oci://HOST/PATH with a tag or a digest. It may also be a file that `topoform operator install` has packed.
	Location string
	// Interval is the longest time between two polls.
	Interval time.Duration
	Access   remote.Access
	// KeyFile, if set, has cosign's public keys, of which one must have signed the bundle. It is read anew at each poll.
	KeyFile string
	// AllowEnv names the environment variables that a bundle may read. A * stands for any text.
	AllowEnv          []string
	AllowPostRenderer bool
	// AllowSOPS lets the sops program open a bundle's files. Plain age keys work without it.
	AllowSOPS bool
}

// origin is a registry, or a packed file.
type origin interface {
	Resolve(ctx context.Context) (digest string, err error)
	Pull(ctx context.Context, digest string) (*bundle.Artifact, error)
	Verify(ctx context.Context, digest string, keys bundle.Keys) error
}

// bundleFollower is a [Bundle] for the time of one leader.
type bundleFollower struct {
	Bundle
	*feed

	origin origin
	// store is nil for a packed file, which is there after a restart anyway.
	store *bundleStore

	inForce  inputs
	accepted admission
	opened   []*bundle.Bundle
	// verified and pulled spare the registry, while a bundle is refused for something that this cluster may yet mend.
	verified admission
	pulled   *bundle.Artifact
}

// admission is a bundle, and a hash of the keys and the environment that it is judged by. What has passed on some terms
// has not passed on others.
type admission struct{ digest, terms string }

func (b Bundle) follow(ctx context.Context, feed *feed) {
	f := &bundleFollower{Bundle: b, feed: feed, origin: &packedFile{path: b.Location}}
	defer f.closeAllBut(0)
	if bundle.IsReference(b.Location) {
		registry, err := bundle.NewRegistry(b.Location, b.Access)
		if err != nil {
			feed.news.put(inputs{err: err, reason: reasonUnavailable})
			return
		}
		f.origin, f.store = registry, &bundleStore{feed.client, feed.options.Namespace, feed.options.Name}
		f.restore(ctx)
	}
	first := f.inForce
	first.pending = true
	feed.news.put(first)

	for request := ""; ctx.Err() == nil; {
		next := time.After(time.Duration(float64(cmp.Or(b.Interval, DefaultInterval)) * (1 - jitter*rand.Float64())))
		var reason string
		err := parallel.Catch(func() (err error) {
			reason, err = f.poll(ctx)
			return err
		})
		if ctx.Err() != nil {
			return
		}
		news := f.inForce
		news.err, news.reason, news.request = err, cmp.Or(reason, reasonRefused), request
		feed.news.put(news)
		select {
		case <-ctx.Done():
		case <-next:
		case request = <-feed.requests:
		}
	}
}

// restore puts in force what the last leader had. Without that, releases are only repaired until the registry answers.
func (f *bundleFollower) restore(ctx context.Context) {
	if f.lastBundle == "" {
		return
	}
	var artifact *bundle.Artifact
	last, _, err := f.admissionOf(f.lastBundle)
	if err == nil {
		artifact, err = f.store.read(ctx, last)
	}
	if err == nil {
		err = f.open(artifact, last, func(*release.File) error { return nil })
	}
	if err != nil {
		f.options.Log.Warn("cannot restore the last good bundle", "digest", f.lastBundle, "error", err)
	}
}

// poll puts the origin's bundle in force, or says why not.
func (f *bundleFollower) poll(ctx context.Context) (reason string, err error) {
	resolving, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	digest, err := f.origin.Resolve(resolving)
	if err != nil {
		return reasonUnavailable, err
	}
	f.monitor.lastPoll.Store(time.Now().Unix())

	ctx, cancel = context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	wanted, err := f.verify(ctx, digest)
	if err != nil {
		return reasonRefused, err
	}
	if wanted == f.accepted {
		f.pulled = nil
		return "", nil
	}
	if f.pulled == nil || f.pulled.Digest() != digest {
		if f.pulled, err = f.origin.Pull(ctx, digest); err != nil {
			return reasonUnavailable, err
		}
	}
	defer f.afterApply.notify()
	err = f.open(f.pulled, wanted, func(file *release.File) error {
		if err := f.admit(ctx, file); err != nil || f.store == nil {
			return err
		}
		return f.store.write(ctx, f.pulled, wanted.terms)
	})
	if err != nil {
		return reasonRefused, fmt.Errorf("bundle %s is refused, with nothing written: %w", digest, err)
	}
	f.pulled = nil
	f.announce.normal(ctx, "BundleAccepted", "applying bundle "+digest)
	return "", nil
}

// admissionOf returns a bundle on the terms that hold now, and the content of the key file.
func (f *bundleFollower) admissionOf(digest string) (_ admission, pem []byte, err error) {
	if f.KeyFile != "" {
		pem, err = os.ReadFile(f.KeyFile)
	}
	terms := sha256.Sum256(fmt.Appendf(nil, "%q %t %s", f.options.Environment, f.KeyFile != "", pem))
	return admission{digest, fmt.Sprintf("%x", terms)}, pem, err
}

func (f *bundleFollower) verify(ctx context.Context, digest string) (admission, error) {
	wanted, pem, err := f.admissionOf(digest)
	if err != nil || f.KeyFile == "" || wanted == f.verified {
		return wanted, err
	}
	keys, err := bundle.ParseKeys(pem)
	if err != nil {
		return admission{}, fmt.Errorf("%s: %w", f.KeyFile, err)
	}
	if err := f.origin.Verify(ctx, digest, keys); err != nil {
		return admission{}, err
	}
	f.verified = wanted
	return wanted, nil
}

// open puts an artifact in force, if accept lets its file pass.
func (f *bundleFollower) open(artifact *bundle.Artifact, as admission, accept func(*release.File) error) error {
	opened, err := artifact.Open(bundle.Trust{PostRenderer: f.AllowPostRenderer, SOPS: f.AllowSOPS, Variables: f.AllowEnv})
	if err != nil {
		return err
	}
	file, err := f.options.narrow(opened.File)
	if err == nil {
		err = accept(file)
	}
	if err != nil {
		_ = opened.Close()
		return opened.Explain(err)
	}
	f.inForce, f.opened = inputs{file: file, loader: bundleLoader{opened}, digest: opened.Digest}, append(f.opened, opened)
	f.accepted = as
	f.closeAllBut(keptOpen)
	return nil
}

func (f *bundleFollower) closeAllBut(newest int) {
	for ; len(f.opened) > newest; f.opened = slices.Delete(f.opened, 0, 1) {
		_ = f.opened[0].Close()
	}
}

type bundleLoader struct{ *bundle.Bundle }

func (l bundleLoader) load(ctx context.Context, task task, _ *release.Prepared) (loaded, error) {
	prepared, err := release.Prepare(ctx, task.spec)
	return loaded{prepared: prepared}, l.Explain(err)
}

// packedFile is an origin on disk. It is parsed again only once it has changed.
type packedFile struct {
	path     string
	stamp    stamp
	artifact *bundle.Artifact
}

func (p *packedFile) Resolve(context.Context) (string, error) {
	if now := stampPaths([]string{p.path}); p.artifact == nil || now != p.stamp {
		data, err := os.ReadFile(p.path)
		if err != nil {
			return "", err
		}
		if p.artifact, err = bundle.Parse(data); err != nil {
			return "", fmt.Errorf("%s: %w", p.path, err)
		}
		p.stamp = now
	}
	return p.artifact.Digest(), nil
}

func (p *packedFile) Pull(context.Context, string) (*bundle.Artifact, error) { return p.artifact, nil }

func (p *packedFile) Verify(context.Context, string, bundle.Keys) error {
	return fmt.Errorf("%s is a file, and signatures are kept in a registry", p.path)
}
