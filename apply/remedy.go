package apply

import (
	"regexp"
	"slices"
	"sync"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
)

// A remedy looks at the apiserver's answer to a write, and returns a changed request if that is worth sending.
// Each change leaves less to change, so this ends.
type remedy func(request, answer) (cured request, again bool)

// remedies let a chart apply that Helm installs.
var remedies = []remedy{
	retryWithoutTrafficDistribution,
	retryWithoutUnknownFields,
	retryWithoutNulls,
	retryWithoutRemnants,
	retryInNewVersion,
	retryAsOverwrite,
}

// answer is how an apiserver of some version took a request.
type answer struct {
	body   []byte
	err    error
	dryRun bool
	server string
}

func applyRemedies(r request, got answer) (request, bool) {
	for _, cure := range remedies {
		if cured, again := cure(r, got); again {
			return cured, true
		}
	}
	return r, false
}

// listKey matches what picks an item in a path, as in .containers[name="app"].image.
var listKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[(?:"(?:\\.|[^"\\])*"|[^\]"])*\]`)
})

// retryWithoutUnknownFields drops the fields that the schema lacks: on a first install or an adoption,
// and from then on those same fields. In an upgrade a new one is most likely a typo: a dry run
// drops it only to find the next, since the apiserver names one at a time.
func retryWithoutUnknownFields(r request, got answer) (request, bool) {
	if r.schemaMayBeStale {
		return r, false
	}
	sent := r.object
	for _, exact := range apierr.UnknownFields(got.err) {
		path := listKey().ReplaceAllString(exact, "")
		tolerated := r.lenient || slices.Contains(r.tolerated, path)
		rest, found := fields.Drop(r.object, path)
		switch {
		case found && tolerated:
			r = r.warned("dropped the unknown field %s, from %s", path[1:], r.want.Source)
			r.object, r.dropped = rest, append(slices.Clip(r.dropped), path)
		case found && got.dryRun:
			r.object, r.typos = rest, append(slices.Clip(r.typos), exact+": unknown field")
		}
	}
	return r, r.object != sent
}

// retryWithoutNulls drops a custom resource's nulls where its schema takes none. The apiserver does that
// for Helm's create, but not for an apply.
func retryWithoutNulls(r request, got answer) (request, bool) {
	if kinds.BuiltIn(r.want.id.GroupKind()) {
		return r, false
	}
	sent := r.object
	for _, field := range apierr.NullFields(got.err) {
		if rest, found := fields.DropNull(r.object, "."+listKey().ReplaceAllString(field, "")); found {
			r.object = rest
		}
	}
	return r, r.object != sent
}

// retryWithoutRemnants is for a struct that has left the chart, and that is invalid with only what others own of it,
// such as a conversion webhook's injected caBundle, or a probe's defaults after a restore. That goes with it.
func retryWithoutRemnants(r request, got answer) (request, bool) {
	blamed := apierr.BlamedFields(got.err)
	if r.live == nil || len(blamed) == 0 {
		return r, false
	}
	for i, path := range blamed {
		blamed[i] = listKey().ReplaceAllString(path, "")
	}
	known := fields.All(r.handover.Entries(r.live, r.object.GetAPIVersion()))
	remnants := fields.Remnants(fields.Compare(r.live, r.object, known), r.handover.Ours(r.live), blamed).Difference(r.handover.Take)
	r.handover.Take = r.handover.Take.Union(remnants)
	return r, !remnants.Empty()
}

// retryInNewVersion is for a resource that moves to a version with more fields. The apiserver converts it back to the
// version of each entry in managedFields, and with no conversion webhook fails on a field which that one lacks.
func retryInNewVersion(r request, got answer) (request, bool) {
	if r.handover.Migrate || r.live == nil || apierr.Classify(got.err) != apierr.StaleManagedFields {
		return r, false
	}
	r.handover.Migrate = true
	return r, true
}

// retryAsOverwrite falls back to a plain create or patch for an object that only server-side apply
// refuses, such as a container with two names for one port. A real mistake is refused there too.
func retryAsOverwrite(r request, got answer) (request, bool) {
	if r.overwrite || apierr.Classify(got.err) != apierr.Malformed || len(apierr.UnknownFields(got.err)) > 0 {
		return r, false
	}
	r.overwrite = true
	return r, true
}
