package release

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/helmrelease"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// helmRelease returns the Helm release that this run is to take over, or nil.
func (p *proposal) helmRelease(ctx context.Context) (*helmrelease.Release, error) {
	if !p.prepared.Spec.Adopt || p.saved.Installed {
		return nil, nil
	}
	return helmrelease.Last(ctx, p.Cluster, p.store.namespace, p.store.name)
}

// adoptHelm renders the chart as an upgrade of Helm's release, and inherits that release's objects.
func (p *proposal) adoptHelm(ctx context.Context, helm *helmrelease.Release) error {
	// Helm's own revision and time keep the pod templates that mention them as they are.
	moment := render.Moment{Revision: helm.Revision, Upgrade: true, Time: helm.LastDeployed}
	if err := p.render(ctx, moment); err != nil {
		return err
	}
	if missing := missingValues(helm.Values, p.output.UserValues, ""); len(missing) > 0 {
		return fmt.Errorf("adoption would drop values that Helm's last revision was given: %s; "+
			"give them too (topoform import writes them to a file), or set each to null", strings.Join(missing, ", "))
	}

	var deployed []*manifest.Object
	for i, text := range append([]string{helm.Manifest}, helm.Unsettled...) {
		objects, err := manifest.Parse("Helm's manifest", []byte(text))
		if err != nil {
			return p.applier.Masker().Error(err)
		}
		if p.next.Inventory = p.applier.Inherit(p.next.Inventory, objects); i == 0 {
			deployed = objects
		}
	}
	p.startSurvey(ctx)
	p.next.Installed, p.fromHelm = true, true

	// Helm's revision becomes our first, to roll back to. It cannot, if it holds an API that is gone.
	desired, err := p.applier.Desire(deployed, nil)
	if p.next.current() != nil {
		return nil
	}
	revision := Revision{
		Number: helm.Revision, State: Superseded, Operation: Upgrade, Time: helm.LastDeployed.UTC(), Moment: moment,
		Chart: helm.Chart.Name + "-" + helm.Chart.Version, AppVersion: helm.Chart.AppVersion, Note: "Helm's last revision",
	}
	if p.next.Revisions = []Revision{revision}; err == nil {
		p.baseline = &content{Format: recordFormat, Documents: desired.Documents(), Generated: p.output.Generated}
	}
	return nil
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
