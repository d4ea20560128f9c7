package release

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// renderInputs describes everything that the last render depended on. As long as none of it changes, rendering again
// would give the same objects, so a run can skip the render. It is stored in the record.
type renderInputs struct {
	// Digest is the result of [inputsDigest]. An empty digest matches nothing.
	Digest string `json:"digest,omitempty"`
	// APIs is the result of [rendering.relevantAPIs]. If it is empty, every API that the cluster serves is an input.
	APIs    []string         `json:"apis,omitempty"`
	Lookups []recordedLookup `json:"lookups,omitempty"`
	// RenewAt is when the first generated certificate is due for renewal.
	RenewAt time.Time `json:"renewAt,omitzero"`
	// Warnings are those of the render. A run that skips the render still shows them.
	Warnings []string `json:"warnings,omitempty"`

	// The remaining fields are not inputs. They describe the values of the last render.

	// Values is the digest of the values that are stored with the current revision, if there are any.
	Values string `json:"values,omitempty"`
	// Unused has the paths of the unused values that the user has already been warned of.
	Unused []string `json:"unused,omitempty"`
	// Secrets are the decrypted values that live objects may hold. A later run has to mask them even if their
	// files have changed since, or if it is a command that reads no files.
	Secrets []string `json:"secrets,omitempty"`
}

// inputsDigest hashes the inputs of a render other than its lookups: the build of topoform, the chart, the values, the
// facts, and whether each of apis is served. It returns "" if the inputs cannot be known, as with a post-renderer.
//
// A run that skips the render also skips the plan, and leaves the record alone. So the digest also covers the options
// that change those: the ignored fields, the health checks, and whether crds/ is applied.
func inputsDigest(prepared *Prepared, env render.Environment, apis []string) string {
	spec, preparedDigest := prepared.Spec, prepared.Digest()
	if preparedDigest == "" {
		return ""
	}
	served := env.APIVersions
	if len(apis) > 0 {
		served = slices.DeleteFunc(slices.Clone(apis), func(api string) bool { return !slices.Contains(env.APIVersions, api) })
	}
	facts := withAPIVersions(env, nil).Facts
	return hashOf([]any{
		buildID(), preparedDigest, spec.Ignore, spec.Readiness(), spec.SkipCRDs, env.Helm, facts, env.KubeVersion, apis, served,
	})
}

// relevantAPIs lists the APIs whose arrival or removal could change the result of an apply: those that the templates
// asked about, and those of the rendered objects. It returns nil if a template may have read the whole list.
func (r rendering) relevantAPIs() []string {
	usage := r.output.APIUsage()
	if usage.WholeList {
		return nil
	}
	apis := sets.KeySet(usage.Answers)
	for _, object := range slices.Concat(r.desired.Objects(), r.desired.Hooks()) {
		apis.Insert(object.GetAPIVersion() + "/" + object.GetKind())
	}
	return sets.List(apis)
}

// canSkipRender reports whether a render is known to give the objects of the current revision again.
func (p proposer) canSkipRender(ctx context.Context, env render.Environment) bool {
	if !p.asksForCurrentRevision() {
		return false
	}
	recorded := p.saved.Inputs
	sameDigest := recorded.Digest != "" && recorded.Digest == inputsDigest(p.prepared, env, recorded.APIs)
	if sameDigest && p.lookups.answersMatch(ctx, recorded.Lookups) {
		return true
	}
	// The inputs are not the recorded ones, but an earlier run may have found that they give the same objects.
	return p.noOpCache().contains(p.noOpKey(ctx, env))
}

// asksForCurrentRevision reports whether the last apply finished, and this run has no work to do that is independent
// of the inputs, such as renewing a certificate or deleting a kept object.
func (p proposer) asksForCurrentRevision() bool {
	spec, current, renewAt := p.prepared.Spec, p.saved.current(), p.saved.Inputs.RenewAt
	finished := current.State == Deployed && current.Stored
	renewalDue := !renewAt.IsZero() && !p.started.Before(renewAt)
	testsDue := spec.Test && !current.Tested
	hasNewConsent := slices.ContainsFunc(p.saved.Inventory, func(entry apply.Entry) bool {
		return entry.Role == apply.Kept && spec.AllowDelete.Matches(entry.ID) || entry.Role == apply.Borrowed && spec.Adopt
	})
	return finished && !renewalDue && !testsDue && !hasNewConsent && len(spec.Regenerate) == 0 && !p.mustTakeLock()
}

// refreshInputs handles an apply that has changed its own inputs: a Secret that the chart looks up now exists, or the
// chart's CRDs are now served. If the chart renders the same with the new inputs, they are recorded, and the next apply
// can skip its render. Errors are ignored, because they only cost the next apply that render.
func (r renderer) refreshInputs(ctx context.Context, next record, applied rendering, outcome apply.Outcome) record {
	if next.Inputs.Digest == "" {
		return next
	}
	after, env := *r.run, applied.env
	if slices.ContainsFunc(outcome.Changes, func(change apply.Change) bool { return change.GroupKind() == kinds.CRD }) {
		if r.dependsOnDiscovery(next.Inputs) {
			api, err := r.Cluster.Discover(ctx)
			if err != nil {
				return next
			}
			after.api = api
		}
		// Discovery may not list the new kinds yet.
		env = withAPIVersions(env, r.apiVersions(after.api, manifest.ServedAPIs(applied.desired.Objects())...))
	}
	r.lookups = after.newLookupCache()

	sameAPIs := slices.Equal(env.APIVersions, applied.env.APIVersions) || applied.output.APIUsage().Matches(env.APIVersions)
	if sameAPIs && r.lookups.answersMatch(ctx, next.Inputs.Lookups) {
		next.APIVersions = env.APIVersions
		next.Inputs.Digest = inputsDigest(r.prepared, env, next.Inputs.APIs)
		return next
	}

	env.Lookup, env.Read = r.lookups.lookup, r.lookups.read
	env.Generated = applied.output.Generated
	env.LiveValues = render.Upgrading
	env.Regenerate = nil
	again, err := r.render(ctx, env, env.Release)
	if err != nil || again.desired.Digest() != applied.desired.Digest() || again.desired.TestDigest() != applied.desired.TestDigest() {
		return next
	}
	return r.withRendering(ctx, next, again)
}

// dependsOnDiscovery reports whether the release's own CRDs are not enough to tell what its inputs have become: the
// chart reads the whole list of APIs, or it looks up a kind that was not served when the run began.
func (r *run) dependsOnDiscovery(inputs renderInputs) bool {
	return len(inputs.APIs) == 0 || slices.ContainsFunc(inputs.Lookups, func(lookup recordedLookup) bool {
		_, served := r.api.Resource(lookup.groupVersionKind())
		return !served
	})
}

// buildID identifies the code that renders. A development build has no version, so the size and time of its executable
// stand in for one.
var buildID = sync.OnceValue(func() string {
	info, found := debug.ReadBuildInfo()
	if found && !strings.Contains(info.String(), "(devel)") && !strings.Contains(info.String(), "+dirty") {
		return info.String()
	}
	path, _ := os.Executable()
	file, err := os.Stat(path)
	if err != nil {
		return time.Now().String()
	}
	return fmt.Sprint(file.Size(), file.ModTime().UnixNano())
})

// hashOf hashes a value's JSON encoding. It returns "" if the value cannot be encoded.
func hashOf(value any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(value); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
