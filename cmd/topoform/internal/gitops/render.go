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

// Release is a rendered release. It holds three renders, each with the chart's crds/ first, and can be committed only if
// they are equal.
type Release struct {
	// Output is the first render.
	Output *render.Output

	spec    release.Spec
	objects []*manifest.Object
	// later is from a render at another time. It differs if the chart generates values or prints the date.
	later []*manifest.Object
	// redacted is from a render with placeholders for encrypted values. It differs if those reach the manifests.
	redacted []*manifest.Object
}

// Render renders a release three times, so that [Files] can tell whether it is safe to commit.
func Render(ctx context.Context, prepared *release.Prepared, env render.Environment) (Release, error) {
	redactedSpec := prepared.Spec
	redactedSpec.Redact = true
	withoutKeys, err := release.PrepareWith(redactedSpec, prepared.Chart)
	if err != nil {
		return Release{}, err
	}
	env.Cache = &render.Cache{}
	env.Release.Time = time.Now()

	r := Release{spec: prepared.Spec}
	r.Output, r.objects, err = renderObjects(ctx, prepared, env)
	if err != nil {
		return Release{}, err
	}
	_, r.redacted, err = renderObjects(ctx, withoutKeys, env)
	if err != nil {
		return Release{}, fmt.Errorf("its manifests could reveal encrypted values, since they do not render without them: %w", err)
	}
	// Change every part of the time, to catch a template that prints only one part.
	env.Release.Time = env.Release.Time.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
	_, r.later, err = renderObjects(ctx, prepared, env)
	return r, err
}

func renderObjects(ctx context.Context, prepared *release.Prepared, env render.Environment) (*render.Output, []*manifest.Object, error) {
	output, err := prepared.Render(ctx, env)
	if err != nil {
		return nil, nil, err
	}
	objects, err := output.Objects()
	if err != nil || prepared.Spec.SkipCRDs {
		return output, objects, err
	}
	crds, err := output.CRDs()
	return output, slices.Concat(crds, objects), err
}

// checkCommittable refuses two kinds of release. Generated passwords, certificates and dates would change under running
// pods with every commit. Encrypted values would be committed as plain text.
func (r Release) checkCommittable() error {
	if places := r.describeDifferences(r.later); places != "" {
		return fmt.Errorf("release %s has values that would be generated again on every run:\n%s"+
			"Give its chart an existing Secret or fixed values, or leave the release to topoform apply, which remembers them", r.spec.Name, places)
	}
	if places := r.describeDifferences(r.redacted); places != "" {
		return fmt.Errorf("release %s would reveal encrypted values:\n%s"+
			"Give its chart an existing Secret, or leave the release to topoform apply", r.spec.Name, places)
	}
	return nil
}

// describeDifferences returns a line for each object that differs in another render. It never shows a value. Nor does it
// show the name of an object that only one render has, since that name may be made from a secret.
func (r Release) describeDifferences(other []*manifest.Object) string {
	ours, theirs := r.withoutUnsyncedHooks(r.objects), r.withoutUnsyncedHooks(other)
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
	// A diff ignores the fields that the apiserver would ignore, such as status, but those get committed too.
	isSame := func(a, b *manifest.Object) bool { return reflect.DeepEqual(a.Object, b.Object) }
	if len(lines) == 0 && !slices.EqualFunc(ours, theirs, isSame) {
		return "  an object's status or metadata, or the order of the objects\n"
	}
	return strings.Join(sets.List(lines), "")
}
