package render

import (
	"context"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"encoding/json"
	"errors"
	"github.com/topoform/topoform/topology"
	"strings"
)

// Generated is what a release's templates have drawn.
type Generated map[string]struct{ Value string }

// Secrets lists the values that must not be shown.
func (g Generated) Secrets() []string { return nil }

// Needs tells which facts a render reads.
func Needs(c *Chart, v *Values) topology.Need { return topology.NeedSupport }

func (in Input) render(ctx context.Context) (*Output, error) {
	compute := func(name string, data []byte) (map[string]any, error) {
		if in.Facts == nil {
			return nil, errors.New("no facts")
		}
		var facts map[string]any
		encoded, _ := json.Marshal(in.Facts)
		_ = json.Unmarshal(encoded, &facts)
		c := &chart.Chart{Metadata: &chart.Metadata{Name: "v"}, Templates: []*chart.File{{Name: "_v", Data: data}, {Name: "v", Data: []byte(`{{include "v/_v" .Values}}`)}}}
		files, err := engine.Engine{Strict: true}.Render(c, chartutil.Values{"Values": map[string]any{"Topology": facts, "Release": in.release()}})
		if err != nil {
			return nil, err
		}
		return parseValues(name, []byte(strings.Clone(files["v/v"])))
	}
	user, err := in.Values.merge(compute)
	if err != nil {
		return nil, err
	}
	root, top, err := in.prepare(user, compute)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(root.Chart, top)
	if err != nil {
		return nil, err
	}
	out, err := newOutput(root.Chart, files)
	if err != nil {
		return nil, err
	}
	out.UserValues, out.UsesMoment = user, true
	return out, in.amend(ctx, out)
}

var errTooSlow = errors.New("too slow")

func withoutSecrets(s string, _ any) string { return s }
