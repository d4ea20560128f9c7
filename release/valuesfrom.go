package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

const defaultValuesKey = "values.yaml"

// ValuesReference names values that are kept in a Secret or a ConfigMap in the release's namespace. Its fields are
// those of Flux's valuesFrom.
type ValuesReference struct {
	// Kind is Secret or ConfigMap.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// ValuesKey is a key of its data, by default values.yaml.
	ValuesKey string `json:"valuesKey,omitempty"`
	// TargetPath is the value that is set to the key's text, written as for --set. If it is empty, the text is read as
	// a values file.
	TargetPath string `json:"targetPath,omitempty"`
	// Optional ignores an object or a key that does not exist.
	Optional bool `json:"optional,omitempty"`
}

// targetPathForm matches keys that are separated by dots. A key may have list indexes and backslash escapes.
var targetPathForm = sync.OnceValue(func() *regexp.Regexp {
	const key = `([^.,=\[\]\\]|\\.)+(\[\d{1,4}\])*`
	return regexp.MustCompile(`^` + key + `(\.` + key + `)*$`)
})

// Validate reports what is wrong with v.
func (v ValuesReference) Validate() error {
	invalid := func(key, format string, args ...any) error {
		return &text.KeyError{Key: key, Err: fmt.Errorf("valuesFrom: "+format, args...)}
	}
	switch known := []string{"ConfigMap", "Secret"}; {
	case !slices.Contains(known, v.Kind):
		return invalid("kind", "values cannot come from the kind %q; %s", v.Kind, text.Suggest(v.Kind, known))
	case validation.IsDNS1123Subdomain(v.Name) != nil:
		return invalid("name", "%q is not the name of a %s in the release's namespace", v.Name, v.Kind)
	case validation.IsConfigMapKey(v.key()) != nil:
		return invalid("valuesKey", "%q cannot be a key of a %s", v.ValuesKey, v.Kind)
	case v.TargetPath != "" && !targetPathForm().MatchString(v.TargetPath):
		return invalid("targetPath", `%q is not a path; write it as for --set, such as auth.users[0].password, with \. for a dot in a key`, v.TargetPath)
	}
	return nil
}

// Resource returns the resource of the object that v names: secrets or configmaps.
func (v ValuesReference) Resource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(strings.ToLower(v.Kind) + "s")
}

func (v ValuesReference) key() string { return cmp.Or(v.ValuesKey, defaultValuesKey) }

func (v ValuesReference) object() string { return v.Kind + "/" + v.Name }

// absentError says that the object or the key of a reference does not exist.
type absentError struct{ error }

// read returns the text that v refers to.
func (v ValuesReference) read(ctx context.Context, lookup render.Lookup, namespace string) (string, error) {
	content, err := lookup(ctx, "v1", v.Kind, namespace, v.Name)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", v.object(), err)
	} else if len(content) == 0 {
		return "", absentError{fmt.Errorf("%s is not found in namespace %s", v.object(), namespace)}
	}

	var keys []string
	object := manifest.New(content).AsStored()
	for _, field := range []string{"data", "binaryData"} {
		entries, _ := object.Field(field).(map[string]any)
		value, found := entries[v.key()].(string)
		switch {
		case !found:
			keys = slices.AppendSeq(keys, maps.Keys(entries))
		case v.Kind == "ConfigMap" && field == "data":
			return value, nil
		default:
			decoded, err := base64.StdEncoding.DecodeString(value)
			if err != nil {
				return "", fmt.Errorf("the key %s of %s: %w", v.key(), v.object(), err)
			}
			return string(decoded), nil
		}
	}
	slices.Sort(keys)
	return "", absentError{fmt.Errorf("%s has no key %s (it has: %s)", v.object(), v.key(), cmp.Or(strings.Join(keys, ", "), "none"))}
}

// resolveValues returns the release's values, including those of [Spec.ValuesFrom], which it reads through lookup. A
// command that has no cluster passes a nil lookup.
//
// A render that may be applied is refused if a required reference is missing, because the chart would fall back on its
// defaults or generate a password. A redacted render is only looked at, so it goes on with a placeholder or a warning.
func (p *Prepared) resolveValues(ctx context.Context, lookup render.Lookup) (_ *render.Values, warnings []string, err error) {
	if len(p.Spec.ValuesFrom) == 0 {
		return p.Values, nil, nil
	}
	hasCluster := lookup != nil
	var stored []render.StoredValues
	for _, v := range p.Spec.ValuesFrom {
		values := render.StoredValues{Name: v.object() + " " + v.key(), TargetPath: v.TargetPath, Secret: v.Kind == "Secret"}
		if hasCluster {
			values.Text, err = v.read(ctx, lookup, p.Spec.Namespace)
		} else {
			err = fmt.Errorf("%s is in a cluster, and this command reads none", v.object())
		}
		_, absent := errors.AsType[absentError](err)
		switch {
		case err == nil:
			stored = append(stored, values)
		case hasCluster && !absent:
			return nil, nil, fmt.Errorf("valuesFrom: %w", err)
		case absent && v.Optional:
			continue
		case p.Spec.Redact && !v.Optional && v.TargetPath != "":
			values.Text = sops.Placeholder(values.Name)
			stored = append(stored, values)
		case p.Spec.Redact || v.Optional:
			warnings = append(warnings, fmt.Sprintf("valuesFrom: %v, so its values are left out", err))
		case absent:
			return nil, nil, fmt.Errorf("valuesFrom: %w; create it, or set optional: true", err)
		default:
			return nil, nil, fmt.Errorf("valuesFrom: %w; diff, apply and run read it, and golden and check do without", err)
		}
	}
	values, err := p.Values.With(stored)
	if err != nil {
		return nil, nil, fmt.Errorf("valuesFrom: %w", err)
	}
	return values, warnings, nil
}
