package apply

import (
	"regexp"
	"slices"
	"sync"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// A remedy inspects the result of a write. If a changed request could do better, it returns that request and true. Every
// remedy removes something from the request or applies only once, so the retries always end.
type remedy func(request, writeResult) (changed request, retry bool)

// remedies make server-side apply accept charts that Helm can install.
var remedies = []remedy{
	retryWithoutTrafficDistribution,
	retryWithoutUnknownFields,
	retryWithoutNulls,
	retryWithoutLeftovers,
	retryInNewVersion,
	retryAsOverwrite,
}

// writeResult is the apiserver's response to a write or a dry run. server is the apiserver's version.
type writeResult struct {
	body   []byte
	err    error
	dryRun bool
	server string
}

func findRemedy(r request, got writeResult) (request, bool) {
	for _, remedy := range remedies {
		if changed, retry := remedy(r, got); retry {
			return changed, true
		}
	}
	return r, false
}

// listSelectorPattern matches the part of a path that selects a list item, such as [name="app"] in
// .containers[name="app"].image.
var listSelectorPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[(?:"(?:\\.|[^"\\])*"|[^\]"])*\]`)
})

// retryWithoutUnknownFields drops the fields that the schema does not have. That is allowed in a first install or an
// adoption, and later for the same fields. In an upgrade, a new unknown field is probably a typo and fails the plan.
// The dry run still drops it, in order to find all such fields, because the apiserver reports only one at a time.
func retryWithoutUnknownFields(r request, got writeResult) (request, bool) {
	if r.schemaMayBeStale {
		return r, false
	}
	sent := r.object
	for _, exact := range apierr.UnknownFields(got.err) {
		path := listSelectorPattern().ReplaceAllString(exact, "")
		tolerated := r.lenient || slices.Contains(r.tolerated, path)
		rest, found := fields.Drop(r.object, path)
		switch {
		case found && tolerated:
			r = r.withWarning("dropped the unknown field %s, from %s", path[1:], r.want.Source)
			r.object = rest
			r.dropped = append(slices.Clip(r.dropped), path)
		case found && got.dryRun:
			r.object = rest
			r.unknownFields = append(slices.Clip(r.unknownFields), exact+": unknown field")
		}
	}
	return r, r.object != sent
}

// retryWithoutNulls drops the nulls that a custom resource's schema does not allow. The apiserver prunes them from the
// create that Helm sends, but rejects them in a server-side apply.
func retryWithoutNulls(r request, got writeResult) (request, bool) {
	if kinds.BuiltIn(r.want.id.GroupKind()) {
		return r, false
	}
	sent := r.object
	for _, field := range apierr.NullFields(got.err) {
		if rest, found := fields.DropNull(r.object, "."+listSelectorPattern().ReplaceAllString(field, "")); found {
			r.object = rest
		}
	}
	return r, r.object != sent
}

// retryWithoutLeftovers handles a struct that has left the chart, but would survive because other managers own part of
// it. If that part is invalid alone, this takes ownership of the whole struct so that the apply removes it. Examples
// are the injected caBundle of a conversion webhook, and a probe's defaults after a restore.
func retryWithoutLeftovers(r request, got writeResult) (request, bool) {
	blamed := apierr.BlamedFields(got.err)
	if r.live == nil || len(blamed) == 0 {
		return r, false
	}
	for i, path := range blamed {
		blamed[i] = listSelectorPattern().ReplaceAllString(path, "")
	}
	known := fields.All(r.handover.Entries(r.live, r.object.GetAPIVersion()))
	compared := fields.Compare(r.live, r.object, known)
	leftovers := fields.InvalidLeftovers(compared, r.handover.OwnedAfter(r.live), blamed).Difference(r.handover.Take)
	r.handover.Take = r.handover.Take.Union(leftovers)
	return r, !leftovers.Empty()
}

// retryInNewVersion handles a custom resource that moves to an API version with more fields. The apiserver converts the
// object back to the version of each managedFields entry, which fails for a new field if the CRD has no conversion
// webhook. The retry first moves all entries to the new version.
func retryInNewVersion(r request, got writeResult) (request, bool) {
	if r.handover.Migrate || r.live == nil || apierr.Classify(got.err) != apierr.StaleManagedFields {
		return r, false
	}
	r.handover.Migrate = true
	return r, true
}

// retryAsOverwrite falls back to a plain create or patch for an object that only server-side apply rejects, such as a
// container with two names for one port. An object that is really invalid is rejected there too.
func retryAsOverwrite(r request, got writeResult) (request, bool) {
	if r.overwrite || apierr.Classify(got.err) != apierr.Malformed || len(apierr.UnknownFields(got.err)) > 0 {
		return r, false
	}
	r.overwrite = true
	return r, true
}
