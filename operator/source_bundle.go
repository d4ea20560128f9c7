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
	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/remote"
)

// DefaultInterval is the interval of a [Bundle] that sets none.
const DefaultInterval = time.Minute

const (
	// jitter is the fraction of the interval by which a poll may come early, so that many clusters do not poll
	// together.
	jitter = 0.2
	// pullTimeout allows for a large bundle on a slow link.
	pullTimeout = 10 * time.Minute
	// maxOpenBundles is how many bundles stay unpacked. A release that runs on its last good inputs may still read a
	// facts file or a post-renderer from an earlier bundle.
	maxOpenBundles = 3

	reasonUnavailable = "BundleUnavailable"
	reasonRefused     = "BundleRefused"
)

// Bundle is a [Source] that follows what `topoform push` has published.
//
// A new bundle is accepted only if it passes the signature check, loads, renders for this cluster, and needs no
// permission that the operator lacks. The active bundle is stored in Secrets in the Lease's namespace, so a restart
// needs no registry.
type Bundle struct {
	// Location is oci://HOST/PATH with a tag or a digest. It may also be a file that `topoform operator install` has
	// packed.
	Location string
	// Interval is the longest time between two polls.
	Interval time.Duration
	Access   remote.Access
	// KeyFile, if set, has cosign public keys, one of which must have signed the bundle. It is read again at each poll.
	KeyFile string
	// AllowEnv names the environment variables that a bundle may read. A * stands for any text.
	AllowEnv          []string
	AllowPostRenderer bool
	// AllowSOPS lets the sops program open a bundle's files. Plain age keys work without it.
	AllowSOPS bool
}

// origin is where bundles come from: a registry, or a packed file.
type origin interface {
	Resolve(ctx context.Context) (digest string, err error)
	Pull(ctx context.Context, digest string) (*bundle.Artifact, error)
	Verify(ctx context.Context, digest string, keys bundle.Keys) error
}

// bundleFollower polls a [Bundle] while this process is the leader.
type bundleFollower struct {
	Bundle
	*sourceFeed

	origin origin
	// store is nil for a packed file, which is still on disk after a restart.
	store *bundleStore

	active   inputs
	accepted bundleIdentity
	opened   []*bundle.Bundle
	// verified and pulled avoid repeated requests to the registry while a bundle is being refused.
	verified bundleIdentity
	pulled   *bundle.Artifact
	// lastPreflight avoids repeated renders while a bundle is being refused.
	lastPreflight *preflightResult
}

// bundleIdentity is a bundle's digest, and a hash of the policy that it is checked against: the public keys and the
// environment. A bundle has to be checked again when the policy changes.
type bundleIdentity struct{ digest, policy string }

func (b Bundle) watch(ctx context.Context, feed *sourceFeed) {
	f := &bundleFollower{Bundle: b, sourceFeed: feed, origin: &packedFile{path: b.Location}}
	defer f.closeAllButNewest(0)
	if bundle.IsReference(b.Location) {
		registry, err := bundle.NewRegistry(b.Location, b.Access)
		if err != nil {
			feed.updates.put(inputs{err: err, reason: reasonUnavailable})
			return
		}
		f.origin = registry
		f.store = &bundleStore{feed.client, feed.options.Namespace, feed.options.Name}
		f.restore(ctx)
	}
	first := f.active
	first.pending = true
	feed.updates.put(first)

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
		update := f.active
		if err != nil {
			update.err, update.reason = advice.Keys.Advised(err), cmp.Or(reason, reasonRefused)
		}
		update.request = request
		feed.updates.put(update)
		select {
		case <-ctx.Done():
		case <-next:
		case request = <-feed.requests:
			f.lastPreflight = nil
		}
	}
}

// restore activates the last leader's bundle from the store. If that fails, releases are repaired but not rendered
// until the registry answers.
func (f *bundleFollower) restore(ctx context.Context) {
	if f.lastBundle == "" {
		return
	}
	var artifact *bundle.Artifact
	last, _, err := f.identify(f.lastBundle)
	if err == nil {
		artifact, err = f.store.read(ctx, last)
	}
	if err == nil {
		err = f.activate(artifact, last, func(*bundle.Bundle, *release.File) error { return nil })
	}
	if err != nil {
		f.options.Log.Warn("cannot restore the last good bundle", "digest", f.lastBundle, "error", err)
	}
}

// poll activates the origin's current bundle. On failure it also returns the reason for the Event.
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
	latest, err := f.verify(ctx, digest)
	if err != nil {
		return reasonRefused, err
	}
	if latest == f.accepted {
		f.pulled, f.lastPreflight = nil, nil
		return "", nil
	}
	if f.pulled == nil || f.pulled.Digest() != digest {
		f.pulled, err = f.origin.Pull(ctx, digest)
		if err != nil {
			return reasonUnavailable, err
		}
	}
	if err := f.accept(ctx, latest); err != nil {
		return reasonRefused, fmt.Errorf("bundle %s is refused, with nothing written: %w", digest, err)
	}
	f.pulled, f.lastPreflight = nil, nil
	f.events.normal(ctx, "BundleAccepted", "applying bundle "+digest)
	return "", nil
}

// accept stores and activates the pulled bundle, if it passes the preflight.
func (f *bundleFollower) accept(ctx context.Context, identity bundleIdentity) error {
	if err := f.repeatRefusal(ctx, identity); err != nil {
		return err
	}
	defer f.garbageLeft.notify()
	return f.activate(f.pulled, identity, func(opened *bundle.Bundle, file *release.File) error {
		if err := f.preflight(ctx, identity, file, opened.Explain); err != nil || f.store == nil {
			return err
		}
		return f.store.write(ctx, f.pulled, identity.policy)
	})
}

// identify returns the bundle's identity under the current policy, and the content of the key file.
func (f *bundleFollower) identify(digest string) (_ bundleIdentity, pem []byte, err error) {
	if f.KeyFile != "" {
		pem, err = os.ReadFile(f.KeyFile)
	}
	policy := sha256.Sum256(fmt.Appendf(nil, "%q %t %s", f.options.Environment, f.KeyFile != "", pem))
	return bundleIdentity{digest, fmt.Sprintf("%x", policy)}, pem, err
}

func (f *bundleFollower) verify(ctx context.Context, digest string) (bundleIdentity, error) {
	latest, pem, err := f.identify(digest)
	if err != nil || f.KeyFile == "" || latest == f.verified {
		return latest, err
	}
	keys, err := bundle.ParseKeys(pem)
	if err != nil {
		return bundleIdentity{}, fmt.Errorf("%s: %w", f.KeyFile, err)
	}
	if err := f.origin.Verify(ctx, digest, keys); err != nil {
		return bundleIdentity{}, err
	}
	f.verified = latest
	return latest, nil
}

// activate unpacks an artifact and makes it the active bundle, unless check returns an error for its release file.
func (f *bundleFollower) activate(artifact *bundle.Artifact, identity bundleIdentity, check func(*bundle.Bundle, *release.File) error) error {
	opened, err := artifact.Open(bundle.Trust{PostRenderer: f.AllowPostRenderer, SOPS: f.AllowSOPS, Variables: f.AllowEnv})
	if err != nil {
		return err
	}
	file, err := f.options.forEnvironment(opened.File)
	if err == nil {
		err = check(opened, file)
	}
	if err != nil {
		_ = opened.Close()
		return opened.Explain(err)
	}
	f.active = inputs{file: file, loader: bundleLoader{opened}, digest: opened.Digest}
	f.opened = append(f.opened, opened)
	f.accepted = identity
	f.closeAllButNewest(maxOpenBundles)
	return nil
}

func (f *bundleFollower) closeAllButNewest(count int) {
	for len(f.opened) > count {
		_ = f.opened[0].Close()
		f.opened = slices.Delete(f.opened, 0, 1)
	}
}

type bundleLoader struct{ *bundle.Bundle }

func (l bundleLoader) load(ctx context.Context, task task, _ *release.Prepared) (loadResult, error) {
	prepared, err := release.Prepare(ctx, task.spec)
	return loadResult{prepared: prepared}, l.Explain(err)
}

// packedFile is a bundle on disk, as `topoform operator install` mounts it. It is parsed again only after it has
// changed.
type packedFile struct {
	path        string
	fingerprint fingerprint
	artifact    *bundle.Artifact
}

func (p *packedFile) Resolve(context.Context) (string, error) {
	if now := fingerprintPaths([]string{p.path}); p.artifact == nil || now != p.fingerprint {
		data, err := os.ReadFile(p.path)
		if err != nil {
			return "", err
		}
		p.artifact, err = bundle.Parse(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", p.path, err)
		}
		p.fingerprint = now
	}
	return p.artifact.Digest(), nil
}

func (p *packedFile) Pull(context.Context, string) (*bundle.Artifact, error) { return p.artifact, nil }

func (p *packedFile) Verify(context.Context, string, bundle.Keys) error {
	return fmt.Errorf("%s is a file, and signatures are kept in a registry", p.path)
}
