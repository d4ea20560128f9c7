package render

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/render/internal/engine"
	"github.com/topoform/topoform/render/internal/values"
	"github.com/topoform/topoform/topology"
)

// mergeEnvironment computes .Environment.Values. A template among its layers sees the layers before it.
func (p *pass) mergeEnvironment(ctx context.Context) error {
	p.environmentValues = map[string]any{}
	return p.Values.environment.MergeInto(p.environmentValues, p.Helm.version(), p.computeFunc(ctx))
}

// factsAndEnvironment returns .Topology and .Environment. They are copies, since templates can change them. Whole
// numbers in them are integers, so that they compare with constants, and do not print as 1e+07.
func (p *pass) factsAndEnvironment() (map[string]any, error) {
	given := map[string]any{"Environment": map[string]any{"Name": p.Values.environmentName, "Values": p.environmentValues}}
	if p.Facts != nil {
		facts := *p.Facts
		facts.APIVersions = nil // Its hundreds of entries would take longer to encode than all the rest.
		given["Topology"] = facts
	}
	encoded, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	var copied map[string]any
	if err := utiljson.Unmarshal(encoded, &copied); err != nil {
		return nil, err
	}
	if p.Facts != nil && p.Facts.APIVersions != nil {
		apis := make([]any, len(p.Facts.APIVersions))
		for i, api := range p.Facts.APIVersions {
			apis[i] = api
		}
		copied["Topology"].(map[string]any)["apiVersions"] = apis
	}
	return copied, nil
}

func (p *pass) computeFunc(ctx context.Context) values.Compute {
	return func(template values.Template) (string, error) { return p.compute(ctx, template) }
}

// compute runs a template of computed values.
func (p *pass) compute(ctx context.Context, template values.Template) (string, error) {
	dot, err := p.factsAndEnvironment()
	if err != nil {
		return "", err
	}
	dot["Release"] = p.release()
	run := engine.ValuesTemplate{Name: template.Name, ID: template.ID, Text: string(template.Text), Dot: dot}
	if template.Env != nil {
		run.Env = func(name string) string {
			p.variables = append(p.variables, template.Env(name))
			return template.Env(name)
		}
	}
	result, err := p.Chart.templates.RenderValues(ctx, run, p.engineOptions())
	p.recordUsage(result)
	return result.Files[template.Name], err
}

func valuesTemplates(chart *Chart, v *Values) []values.Template {
	return slices.Concat(v.orNone().user.Templates(), values.ChartTemplates(chart.root))
}

// factUsage combines the usage of all templates that see .Topology. given may be nil.
func factUsage(chart *Chart, given *Values) values.FactUsage {
	given = given.orNone()
	return chart.factUsage().Merge(given.environment.FactUsage()).Merge(given.user.FactUsage())
}

// Needs says which of a cluster's facts a render may read, without rendering. It may overestimate. values may be nil.
func Needs(chart *Chart, values *Values) topology.Need { return factUsage(chart, values).Need }

// AskedFields lists the fields that templates name in calls of supportsField, sorted. given may be nil.
func AskedFields(chart *Chart, given *Values) []string {
	fields := factUsage(chart, given).Fields
	slices.Sort(fields)
	return slices.Compact(fields)
}

// ComputedDigest returns a digest of the computed values, without rendering the chart. Two repeatable inputs that
// differ only in their facts and their release file's environment render the same if their digests are equal.
func ComputedDigest(ctx context.Context, in Input) (string, error) {
	hash := sha256.New()
	err := runSinglePass(ctx, in, func(ctx context.Context, p *pass) error {
		if err := p.mergeEnvironment(ctx); err != nil {
			return err
		}
		if in.Chart.isManifests() && len(in.Chart.root.Templates) > 0 {
			factsAndEnvironment, err := p.factsAndEnvironment()
			if err != nil {
				return err
			}
			if in.Chart.factUsage().Need == topology.NeedNothing {
				delete(factsAndEnvironment, "Topology")
			}
			fmt.Fprintf(hash, "%#v", factsAndEnvironment)
		}
		for _, template := range valuesTemplates(in.Chart, in.Values) {
			printed, err := p.compute(ctx, template)
			if err != nil {
				return err
			}
			fmt.Fprintf(hash, "%q", printed)
		}
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}

// supportsField answers only for the fields that [AskedFields] finds, because the cluster is probed for those before
// the render.
func (r *renderer) supportsField(name string) (bool, error) {
	switch {
	case !slices.Contains(factUsage(r.Chart, r.Values).Fields, name):
		return false, errors.New(`write the field's name in quotes after supportsField, so that it can be probed before the render`)
	case r.Facts == nil:
		return false, errors.New("the render was given no facts about the cluster")
	}
	if field, err := kubeapi.ParseFieldName(name); err == nil {
		// The facts answer from their own list of APIs. If that disagrees with the environment's, a recorded answer
		// would be wrong, so this counts as reading the whole list.
		disagree := slices.Contains(r.Facts.APIVersions, field.API()) != slices.Contains(r.APIVersions, field.API())
		r.recordAPIs([]string{field.API()}, nil, disagree)
	}
	return r.Facts.SupportsField(name)
}
