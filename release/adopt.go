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

	// survey covers Helm's objects too.
	survey *apply.Survey
	// deployed is what Helm last applied. It is nil if that holds an API which is gone, and there is then no going back to it.
	deployed *apply.Desired
	// baseline is printed as the content of the revision before ours, where the record is to list one.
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
	deployed, err := manifest.Parse("Helm's manifest", []byte(helm.Manifest))
	if err != nil {
		return nil, err
	}
	// A failed revision's manifest may be what failed.
	unsettled, _ := manifest.Parse("", []byte(strings.Join(helm.Unsettled, "\n---\n")))
	survey, err := p.applier.Survey(ctx, p.applier.Inherit(p.saved.Inventory, slices.Concat(deployed, unsettled)))
	if err != nil || !survey.Inherits() { // Helm's history outlives a release that was adopted and deleted.
		return nil, err
	}
	printed, _ := p.applier.Desire(deployed, nil)
	return &adoption{Release: helm, survey: survey, deployed: printed}, nil
}

// proposeAdoption makes this run an upgrade of the Helm release.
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
	if !from.hasRevision() { // Helm's revision becomes our first, to roll back to.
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

// releaseInfo is what Helm's templates saw, if they ran that long after its timestamp.
func (a adoption) releaseInfo(offset time.Duration) render.ReleaseInfo {
	return render.ReleaseInfo{Revision: a.Revision, Upgrade: a.Revision > 1, Time: a.LastDeployed.Add(offset)}
}

// missingValues lists the paths that had a value and now have none. It names no value, as any may be secret.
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

// helmHistoryNotice says how to end Helm's claim on a release that has just been adopted.
func (r *run) helmHistoryNotice() string {
	return fmt.Sprintf("Helm's history of this release is still there. Do not run helm uninstall, which would delete the objects. "+
		"To retire it: kubectl delete secret -n %s -l owner=helm,name=%s", r.store.Namespace, r.store.Name)
}
