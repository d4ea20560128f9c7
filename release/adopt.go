package release

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/format/helmrelease"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// adoption is a Helm release that is being taken over.
type adoption struct {
	*helmrelease.Release

	// survey covers Helm's objects as well as those in the record.
	survey *apply.Survey
	// deployed is what Helm last applied. It is nil if that uses an API that is no longer served, in which case a
	// rollback to it is impossible.
	deployed *apply.Desired
	// baseline is deployed in its stored form. It is set if Helm's revision becomes the first in the record.
	baseline *revisionContent
}

// findHelmRelease returns the Helm release of the same name, or nil if there is none to adopt.
func (p proposer) findHelmRelease(ctx context.Context) (*adoption, error) {
	if !p.prepared.Spec.Adopt || p.saved.Installed {
		return nil, nil
	}
	helm, err := helmrelease.Last(ctx, p.Cluster, p.store.Namespace, p.store.Name)
	if helm == nil {
		return nil, err
	}
	objects, err := manifest.Parse("Helm's manifest", []byte(helm.Manifest))
	if err != nil {
		return nil, err
	}
	// A parse error is ignored here, because the manifest may be the reason why its revision failed.
	unfinished, _ := manifest.Parse("", []byte(strings.Join(helm.LaterManifests, "\n---\n")))
	survey, err := p.applier.Survey(ctx, p.applier.Inherit(p.saved.Inventory, slices.Concat(objects, unfinished)))
	if err != nil || !survey.Inherits() { // Helm's history may remain from a release that was adopted and then deleted.
		return nil, err
	}
	deployed, _ := p.applier.Desire(objects, nil)
	return &adoption{Release: helm, survey: survey, deployed: deployed}, nil
}

// proposeAdoption proposes this run as an upgrade of the Helm release.
func (p proposer) proposeAdoption(ctx context.Context, env render.Environment, helm adoption) (proposal, error) {
	rendered, err := p.renderForAdoption(ctx, env, helm)
	if err != nil {
		return proposal{}, err
	}
	if missing := missingValues(helm.Values, rendered.output.UserValues, ""); len(missing) > 0 {
		return proposal{}, fmt.Errorf("adoption would drop values that Helm's last revision was given: %s; "+
			"give them too (topoform import writes them to a file), or set each to null", strings.Join(missing, ", "))
	}

	from := p.saved.record
	from.Installed = true
	if !from.hasRevision() { // Helm's revision becomes the first in the record, so that a rollback can return to it.
		from.Revisions = []Revision{{
			Number: helm.Revision, State: Superseded, Operation: Upgrade, Time: helm.LastDeployed.UTC(), Stored: helm.deployed != nil,
			Release: helm.releaseInfo(0), Helm: rendered.env.Helm,
			Chart: helm.Chart.Name + "-" + helm.Chart.Version, AppVersion: helm.Chart.AppVersion, Note: "Helm's last revision",
		}}
		if helm.deployed != nil {
			helm.baseline = &revisionContent{Format: recordFormat, Documents: helm.deployed.Documents(), Generated: rendered.output.Generated}
		}
	}
	proposed, err := p.plan(ctx, from, rendered, helm.survey)
	proposed.helm = &helm
	return proposed, err
}

// releaseInfo returns what Helm's templates saw, assuming that they ran offset after the revision's timestamp.
func (a adoption) releaseInfo(offset time.Duration) render.ReleaseInfo {
	return render.ReleaseInfo{Revision: a.Revision, Upgrade: a.Revision > 1, Time: a.LastDeployed.Add(offset)}
}

// missingValues lists the paths that are in had but not in has. It returns only paths, because any value may be secret.
func missingValues(had, has map[string]any, parent string) []string {
	var missing []string
	for _, key := range slices.Sorted(maps.Keys(had)) {
		value, given := has[key]
		hadTable, wasTable := had[key].(map[string]any)
		table, isTable := value.(map[string]any)
		switch {
		case wasTable && (isTable || !given):
			missing = append(missing, missingValues(hadTable, table, parent+key+".")...)
		case !given:
			missing = append(missing, parent+key)
		}
	}
	return missing
}

// helmHistoryNotice tells the user how to remove Helm's history of a release that has just been adopted.
func (r *run) helmHistoryNotice() string {
	return fmt.Sprintf("Helm's history of this release is still there. Do not run helm uninstall, which would delete the objects. "+
		"To retire it: kubectl delete secret -n %s -l owner=helm,name=%s", r.store.Namespace, r.store.Name)
}
