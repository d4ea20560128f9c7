package release

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/helmrelease"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// adoptHelm makes this run an upgrade of the Helm release of the same name, and renders it. It reports
// false if there is none to adopt.
func (p *proposal) adoptHelm(ctx context.Context) (bool, error) {
	if !p.prepared.Spec.Adopt || p.saved.Installed {
		return false, nil
	}
	helm, err := helmrelease.Last(ctx, p.Cluster, p.store.namespace, p.store.name)
	if helm == nil {
		return false, err
	}
	deployed, err := manifest.Parse("Helm's manifest", []byte(helm.Manifest))
	if err != nil {
		return false, err
	}
	// A failed revision's manifest may be what failed.
	unsettled, _ := manifest.Parse("", []byte(strings.Join(helm.Unsettled, "\n---\n")))
	survey, err := p.applier.Survey(ctx, p.applier.Inherit(p.next.Inventory, slices.Concat(deployed, unsettled)))
	if err != nil || !survey.Inherits() { // Helm's history outlives a release that was adopted and deleted.
		return false, err
	}
	p.survey = func() (*apply.Survey, error) { return survey, nil }
	p.next.Installed = true

	// Helm's objects cannot be desired if they hold an API that is gone. There is then no going back to them.
	baseline, _ := p.applier.Desire(deployed, nil)
	if err := p.renderByItsRules(ctx, helm, baseline); err != nil {
		return false, err
	}
	if missing := missingValues(helm.Values, p.output.UserValues, ""); len(missing) > 0 {
		return false, fmt.Errorf("adoption would drop values that Helm's last revision was given: %s; "+
			"give them too (topoform import writes them to a file), or set each to null", strings.Join(missing, ", "))
	}
	if p.next.current() == nil {
		p.keepBaseline(helm, baseline)
	}
	return true, nil
}

// keepBaseline makes Helm's revision our first, to roll back to.
func (p *proposal) keepBaseline(helm *helmrelease.Release, desired *apply.Desired) {
	p.next.Revisions = []Revision{{
		Number: helm.Revision, State: Superseded, Operation: Upgrade, Time: helm.LastDeployed.UTC(),
		Release: render.ReleaseInfo{Revision: helm.Revision, Upgrade: helm.Revision > 1, Time: helm.LastDeployed},
		Helm:    p.env.Helm, Chart: helm.Chart.Name + "-" + helm.Chart.Version, AppVersion: helm.Chart.AppVersion, Note: "Helm's last revision",
	}}
	if desired != nil {
		p.baseline = &content{Format: recordFormat, Documents: desired.Documents(), Generated: p.output.Generated}
	}
}

// storeBaseline comes before the record lists the revision, since a later run could not make up for it.
func (p *proposal) storeBaseline(ctx context.Context) error {
	if p.baseline == nil {
		return nil
	}
	p.next.Revisions[0].Stored = true
	return p.store.putRevision(ctx, p.next.Revisions[0].Number, p.baseline)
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

// retireHelm says how to end Helm's claim on a release that has just been adopted.
func (p *proposal) retireHelm() string {
	return fmt.Sprintf("Helm's history of this release is still there. Do not run helm uninstall, which would delete the objects. "+
		"To retire it: kubectl delete secret -n %s -l owner=helm,name=%s", p.store.namespace, p.store.name)
}
