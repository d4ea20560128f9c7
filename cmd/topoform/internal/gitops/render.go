package gitops

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// Release is a release's objects, the chart's crds/ first, from renders that must agree.
type Release struct {
	spec    release.Spec
	objects []*manifest.Object
	// later is from a render at another time, and redacted from one with no key for what is encrypted.
	later, redacted []*manifest.Object
}

// Render renders a release as often as it takes to tell whether it can be committed. It also returns the first render.
func Render(ctx context.Context, prepared *release.Prepared, env render.Environment) (Release, *render.Output, error) {
	spec := prepared.Spec
	spec.Redact = true
	keyless, err := release.PrepareWith(spec, prepared.Chart)
	if err != nil {
		return Release{}, nil, err
	}
	env.Cache, env.Release.Time = &render.Cache{}, time.Now()
	r := Release{spec: prepared.Spec}
	output, err := prepared.Render(ctx, env)
	if err != nil {
		return Release{}, nil, err
	}
	if r.objects, err = r.withCRDs(output, nil); err != nil {
		return Release{}, nil, err
	}
	if r.redacted, err = r.withCRDs(keyless.Render(ctx, env)); err != nil {
		return Release{}, nil, fmt.Errorf("its manifests could give away what is encrypted, since they do not render without that: %w", err)
	}
	// Every part of the date differs, so that a template which prints any of them is found out.
	env.Release.Time = env.Release.Time.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
	r.later, err = r.withCRDs(prepared.Render(ctx, env))
	return r, output, err
}

func (r Release) withCRDs(output *render.Output, err error) ([]*manifest.Object, error) {
	if err != nil {
		return nil, err
	}
	objects, err := output.Objects()
	if err != nil || r.spec.SkipCRDs {
		return objects, err
	}
	crds, err := output.CRDs()
	return slices.Concat(crds, objects), err
}

// refuse finds what must not be committed. Generated passwords, certificates and times would change under running
// pods with each commit, and what was encrypted would be there for all to read.
func (r Release) refuse() error {
	if places := r.differences(r.later); places != "" {
		return fmt.Errorf("release %s has values that would be drawn anew on every run:\n%s"+
			"Give its chart an existing Secret or fixed values, or leave the release to topoform apply, which remembers them", r.spec.Name, places)
	}
	if places := r.differences(r.redacted); places != "" {
		return fmt.Errorf("release %s would give away what is encrypted:\n%s"+
			"Give its chart an existing Secret, or leave the release to topoform apply", r.spec.Name, places)
	}
	return nil
}

// differences has a line for each object that is different in another render. It shows no value, nor a name that may hold one.
func (r Release) differences(other []*manifest.Object) string {
	ours, theirs := r.kept(r.objects), r.kept(other)
	lines := sets.New[string]()
	for _, entry := range diff.Objects(ours, theirs, mask.New(slices.Concat(r.objects, other))) {
		if apply.Action(entry.Action) != apply.Update {
			lines.Insert(fmt.Sprintf("  a %s: its name, or whether it exists\n", entry.Object.Kind))
			continue
		}
		var fields []string
		for _, field := range entry.Fields {
			fields = append(fields, field.Path)
		}
		lines.Insert(fmt.Sprintf("  %s: %s\n", entry.Object, strings.Join(fields, ", ")))
	}
	// A diff passes over what the apiserver would not take from a manifest, but all of it is committed.
	isSame := func(a, b *manifest.Object) bool { return reflect.DeepEqual(a.Object, b.Object) }
	if len(lines) == 0 && !slices.EqualFunc(ours, theirs, isSame) {
		return "  an object's status or metadata, or the order of the objects\n"
	}
	return strings.Join(sets.List(lines), "")
}
