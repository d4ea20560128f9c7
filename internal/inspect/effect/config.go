package effect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// configReader decodes each ConfigMap and Secret once, however many workloads refer to it.
type configReader struct {
	objectPairs

	read parallel.Once[*manifest.Object, map[string]string]
}

func (c *configReader) data(config *manifest.Object) map[string]string {
	data, _ := c.read.Do(config, func() (map[string]string, error) { return podspec.Data(config), nil })
	return data
}

// changedRead is a pod's reference to a ConfigMap or a Secret, with the keys that it reads and that change.
type changedRead struct {
	config objectPair
	use    podspec.Use
	keys   []string
}

// isStale reports whether a running pod keeps the old data. The kubelet updates only whole volumes, and does not watch
// an immutable object.
func (r changedRead) isStale() bool {
	return r.use != podspec.Volume || r.config.before != nil && r.config.before.Field("immutable") == true
}

func (c *configReader) changedReads(w workloadChange) []changedRead {
	var reads []changedRead
	for _, ref := range w.references() {
		config := c.find(ref.ID)
		// If a required object is new to the release, the running pods read it from elsewhere, and its old data is
		// unknown.
		if !podspec.IsConfig(ref.ID) || config.after == nil || config.before == config.after || config.before == nil && !ref.Optional {
			continue
		}
		keys := slices.DeleteFunc(podspec.DifferingKeys(c.data(config.before), c.data(config.after)), func(key string) bool { return !ref.Reads(key) })
		if len(keys) > 0 {
			reads = append(reads, changedRead{config, ref.Use, keys})
		}
	}
	return reads
}

// staleConfig returns one effect for each object whose new data the running pods will not see.
func (w workloadChange) staleConfig(reads []changedRead) []Effect {
	stale := map[manifest.ID]changedRead{}
	for _, read := range reads {
		if read.isStale() {
			read.keys = slices.Concat(stale[read.config.id].keys, read.keys)
			stale[read.config.id] = read
		}
	}
	fix := "restart them after the apply"
	if len(w.differences) == 0 && w.rollout(unknownNodeCount).replaced > 0 && w.template.Annotations[podspec.ChecksumAnnotation] == "" {
		fix = "use --fit restart=" + w.ID().String()
	}
	var effects []Effect
	for _, read := range stale {
		keys := slices.Compact(slices.Sorted(slices.Values(read.keys)))
		effects = append(effects, Effect{
			Name: StaleConfig, Object: w.displayID(), Cause: read.config.displayID(), Fix: fix,
			Message: fmt.Sprintf("%s changes (%s), but running pods keep what they have read through %s", read.config.displayID(), joinFirstFew(keys), read.use),
		})
	}
	return effects
}

// explainMaskedChecksum explains a restart that the templates do not show, because the checksum annotation in them is
// masked.
func (w workloadChange) explainMaskedChecksum(reads []changedRead) (cause manifest.ID, message string) {
	annotations := w.template.Annotations
	for _, read := range reads {
		id := read.config.displayID()
		if annotations[podspec.ChecksumAnnotation] != "" {
			return id, fmt.Sprintf("%s changes, and annotation %s follows it", id, podspec.ChecksumAnnotation)
		}
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			name := strings.ToLower(key)
			onlySecrets := strings.Contains(name, "secret") && !strings.Contains(name, "config")
			if annotations[key] == mask.Hidden && (id.Kind == "Secret" || !onlySecrets) {
				return id, fmt.Sprintf("%s changes, and annotation %s, which is masked, is taken to follow it", id, key)
			}
		}
	}
	return manifest.ID{}, ""
}

// missingReferences finds the objects that the pods need and the change removes, and the keys that they need and the
// release's object lacks.
func (c *configReader) missingReferences(w workloadChange) []Effect {
	var effects []Effect
	for _, ref := range w.references() {
		named := c.find(ref.ID)
		missing := Effect{Name: MissingReference, Object: w.displayID()}
		switch {
		case ref.Optional || named.before == nil && named.after == nil:
			continue
		case named.after == nil && isPruned(named.before):
			missing.Message = fmt.Sprintf("%s leaves the release, but its pods still name it", named.displayID())
		case named.after != nil && c.lacksKey(named.after, ref.Key) && c.causesMissingKey(w, ref, named):
			missing.Message = fmt.Sprintf("%s has no key %s, so new pods will not start unless something adds it", named.displayID(), ref.Key)
		default:
			continue
		}
		missing.Cause = named.displayID()
		effects = append(effects, missing)
	}
	return effects
}

// lacksKey ignores a masked key, and an object without data, which a controller is expected to fill.
func (c *configReader) lacksKey(config *manifest.Object, key string) bool {
	if key == "" || strings.Contains(key, mask.Hidden) || config.Text("type") == string(corev1.SecretTypeServiceAccountToken) {
		return false
	}
	_, has := c.data(config)[key]
	return !has && len(c.data(config)) > 0
}

// causesMissingKey reports whether this change removes the key, or adds the reference to it.
func (c *configReader) causesMissingKey(w workloadChange, ref podspec.Reference, config objectPair) bool {
	_, had := c.data(config.before)[ref.Key]
	return had || w.oldTemplate == nil || !slices.Contains(podspec.References(&w.oldTemplate.Spec, w.Namespace), ref)
}

// losesKey reports whether a ConfigMap or a Secret has a key before the change that it lacks afterwards.
func (c *configReader) losesKey(config objectPair) bool {
	if !podspec.IsConfig(config.id) || config.before == config.after {
		return false
	}
	after := c.data(config.after)
	for key := range c.data(config.before) {
		if _, kept := after[key]; !kept {
			return true
		}
	}
	return false
}
