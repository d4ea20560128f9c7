package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/render/internal/instrument"
)

// compute renders a template of values. It does so in a chart made for the purpose, which gives it Helm's
// functions.
func (p *pass) compute(ctx context.Context, name string, template []byte, env func(string) string) (map[string]any, error) {
	dot := map[string]any{"Release": p.release()}
	if p.Facts != nil {
		var facts map[string]any
		encoded, err := json.Marshal(p.Facts)
		if err = errors.Join(err, utiljson.Unmarshal(encoded, &facts)); err != nil {
			return nil, err
		}
		dot["Topology"] = facts
	}
	holder := &chart.Chart{Metadata: &chart.Metadata{Name: p.holderName(name, env != nil)}}
	partial, result := holder.Name()+"/_template", holder.Name()+"/result"
	how := tactics{whole: true, throughTpl: true}
	attempt := func() (*engineRun, map[string]string, error) {
		holder.Templates = []*chart.File{
			{Name: "_template", Data: template},
			{Name: "result", Data: fmt.Appendf(nil, "{{include %q .Values}}", partial)},
		}
		run := p.newRun(ctx)
		if err := run.instrument(holder, &templateCache{dialect: instrument.Values}, nil, &how); err != nil {
			return run, nil, err
		}
		run.env = env
		files, err := run.render(ctx, holder, chartutil.Values{"Values": copyTree(dot)})
		return run, files, err
	}
	run, files, err := attempt()
	if how.escalate(run, err) {
		run, files, err = attempt()
	}
	if err != nil {
		inUsersTerms := strings.NewReplacer("\n  included from "+result+":1", "", result+":1", name, result, name, partial, name)
		renamed := &templateError{message: inUsersTerms.Replace(err.Error()), cause: err}
		if failed, ok := errors.AsType[*templateError](err); ok {
			renamed.drawn = failed.drawn
		}
		return nil, renamed
	}
	p.collect(run)
	return parseUsersValues(name+" (as rendered)", []byte(files[result]))
}

// holderName names a template in the keys of its draws. A user's file goes by as little of its path as tells
// it from the others, so that its values stay wherever the command is run.
func (p *pass) holderName(name string, isUsers bool) string {
	if isUsers {
		base, folder := filepath.Base(name), filepath.Base(filepath.Dir(name))
		hasNamesake := slices.ContainsFunc(p.Values.sources.Layers, func(l Layer) bool { return l.File != name && filepath.Base(l.File) == base })
		if name = base; hasNamesake {
			name = folder + ":" + base
		}
	}
	for slices.Contains(p.computed, name) {
		name += "+"
	}
	p.computed = append(p.computed, name)
	return name
}

func (v *Values) getenv(name string) string { return v.env[name] }

// environmentFor returns the variables that a template can read: all of them, if it computes a name.
func environmentFor(template []byte) map[string]string {
	reads, env := analyze(template), map[string]string{}
	for _, name := range reads.variables {
		env[name] = os.Getenv(name)
	}
	if reads.anyVariable {
		for _, entry := range os.Environ() {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
	}
	return env
}
