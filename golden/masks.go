package golden

import (
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// pathMasks hides the fields that golden.mask lists in the release file.
type pathMasks []*pathMask

type pathMask struct {
	target  manifest.Target
	pointer string
	used    atomic.Bool
}

func newPathMasks(rules []apply.Ignore) (pathMasks, error) {
	var masks pathMasks
	for _, rule := range rules {
		if err := rule.Validate(); err != nil {
			return nil, fmt.Errorf("golden.mask: %w", err)
		}
		for _, pointer := range rule.Paths {
			masks = append(masks, &pathMask{target: rule.Target, pointer: pointer})
		}
	}
	return masks, nil
}

// apply returns o with the fields hidden. It does not change o itself.
func (masks pathMasks) apply(o *manifest.Object) *manifest.Object {
	for _, m := range masks {
		if m.target.Matches(o.ID()) {
			o = o.Clone()
			m.hide(o.Object, manifest.Segments(m.pointer))
		}
	}
	return o
}

// hide replaces what path leads to within value, and returns the changed value.
func (m *pathMask) hide(value any, path []string) any {
	if len(path) == 0 {
		m.used.Store(true)
		return mask.Hidden
	}
	step := path[0]
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if step == "*" || step == key {
				value[key] = m.hide(item, path[1:])
			}
		}
	case []any:
		for i, item := range value {
			if step == "*" || step == strconv.Itoa(i) {
				value[i] = m.hide(item, path[1:])
			}
		}
	}
	return value
}

// checkAllUsed returns an error for a mask that has matched nothing. A misspelled path would otherwise commit the value
// that it was meant to hide.
func (masks pathMasks) checkAllUsed() error {
	for _, m := range masks {
		if !m.used.Load() {
			return fmt.Errorf("golden.mask: no case has %s in %s; correct it or remove it (a / within a key is written ~1)", m.pointer, m.target)
		}
	}
	return nil
}
