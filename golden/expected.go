package golden

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// releaseVisitor handles the renders of one release in all environments. These have most objects in common, so it
// remembers its recent work on each object.
type releaseVisitor struct {
	*run

	environments []matrix.Environment

	expected parallel.Recent[*render.Output, *expectedContent]
	masked   parallel.Recent[maskedKey, *manifest.Object]
	decoder  decoder
	encoder  encoder
	equal    parallel.Recent[[2]*manifest.Object, bool]
}

// maskedKey identifies the result of masking an object. That depends on the secret values in the rest of the render.
type maskedKey struct {
	object  *manifest.Object
	secrets mask.Fingerprint
}

// expectedContent is what the golden file of a render should hold: its objects, with secret values hidden.
type expectedContent struct {
	objects, crds []*manifest.Object
	masker        *mask.Masker
	// body returns the text below the header of the file.
	body func() ([]byte, error)
}

func (v *releaseVisitor) visit(r *matrix.Release) error {
	defer v.trim()
	directory := directoryOf(r.Spec, v.environments[r.Environment].All)
	return parallel.Each(r.Renders, func(rendered matrix.Rendered) error {
		expected, err := v.expected.Do(rendered.Output, func() (*expectedContent, error) { return v.hideSecrets(rendered, r.Spec.SkipCRDs) })
		if err != nil {
			return err
		}
		for _, c := range rendered.Cases {
			var res result
			file := fileName{directory, c.Name}
			if v.isUpdate {
				res, err = v.stage(file, expected)
			} else {
				res, err = v.compare(file, expected, r.Spec, c.Facts)
			}
			if err != nil {
				return err
			}
			v.addResult(res)
		}
		return nil
	})
}

func (v *releaseVisitor) trim() {
	v.expected.Trim()
	v.decoder.documents.Trim()
	v.equal.Trim()
}

func (v *releaseVisitor) hideSecrets(rendered matrix.Rendered, skipCRDs bool) (*expectedContent, error) {
	var crds []*manifest.Object
	if !skipCRDs {
		var err error
		crds, err = rendered.Output.CRDs()
		if err != nil {
			return nil, err
		}
	}
	all := slices.Concat(rendered.Objects, crds, v.fixtures)
	content := &expectedContent{masker: mask.New(all, rendered.Output.Secrets...)}
	secrets := mask.FingerprintOf(all, rendered.Output.Secrets...)
	hide := func(o *manifest.Object, mayHoldSecrets bool) *manifest.Object {
		masked, _ := v.masked.Do(maskedKey{o, secrets}, func() (*manifest.Object, error) {
			if mayHoldSecrets {
				return v.masks.apply(content.masker.Object(o)), nil
			}
			return v.masks.apply(o), nil
		})
		return masked
	}
	for _, o := range rendered.Objects {
		content.objects = append(content.objects, hide(o, true))
	}
	for _, o := range crds {
		// A CRD in crds/ is not a template, so no value can reach it.
		content.crds = append(content.crds, hide(o, o.ID().GroupKind() != kinds.CRD))
	}
	v.masked.Trim()
	content.body = sync.OnceValues(func() ([]byte, error) { return v.encoder.encode(content.objects, content.crds) })
	return content, nil
}
