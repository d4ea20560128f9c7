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

// configs reads each ConfigMap and Secret once, however many workloads name it.
type configs struct {
	pairs

	read parallel.Once[*manifest.Object, map[string]string]
}

func (c *configs) data(config *manifest.Object) map[string]string {
	data, _ := c.read.Do(config, func() (map[string]string, error) { return podspec.Data(config), nil })
	return data
}

// changedRead is a reference through which other data now reaches a new pod.
type changedRead struct {
	config pair
	use    podspec.Use
	keys   []string
}

// isStale reports whether a running pod goes on with the old data. The kubelet does not watch an immutable object.
func (r changedRead) isStale() bool {
	return r.use != podspec.Volume || r.config.before != nil && r.config.before.Field("immutable") == true
}

func (c *configs) changedReads(s subject) []changedRead {
	var reads []changedRead
	for _, ref := range s.references() {
		config := c.find(ref.ID)
		// Pods that run with a required object which the release did not have got it from someone else.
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
func (s subject) staleConfig(reads []changedRead) []Effect {
	stale := map[manifest.ID]changedRead{}
	for _, read := range reads {
		if read.isStale() {
			read.keys = slices.Concat(stale[read.config.id].keys, read.keys)
			stale[read.config.id] = read
		}
	}
	fix := "restart them after the apply"
	if len(s.differences) == 0 && s.rollout(manyNodes).replaced > 0 && s.template.Annotations[podspec.ChecksumAnnotation] == "" {
		fix = "use --fit restart=" + s.ID().String()
	}
	var effects []Effect
	for _, read := range stale {
		keys := slices.Compact(slices.Sorted(slices.Values(read.keys)))
		effects = append(effects, Effect{
			Name: StaleConfig, Object: s.shown(), Cause: read.config.shown(), Fix: fix,
			Message: fmt.Sprintf("%s changes (%s), but running pods keep what they have read through %s", read.config.shown(), some(keys), read.use),
		})
	}
	return effects
}

// hiddenChecksum explains a restart that the templates do not show, as the checksum in them is masked.
func (s subject) hiddenChecksum(reads []changedRead) (cause manifest.ID, message string) {
	annotations := s.template.Annotations
	for _, read := range reads {
		id := read.config.shown()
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

// missingReferences finds what the pods need and the release takes away, or has without the key that they read.
func (c *configs) missingReferences(s subject) []Effect {
	var effects []Effect
	for _, ref := range s.references() {
		named := c.find(ref.ID)
		missing := Effect{Name: MissingReference, Object: s.shown()}
		switch {
		case ref.Optional || named.before == nil && named.after == nil:
			continue
		case named.after == nil && isPruned(named.before):
			missing.Message = fmt.Sprintf("%s leaves the release, but its pods still name it", named.shown())
		case named.after != nil && c.lacksKey(named.after, ref.Key) && c.isNews(s, ref, named):
			missing.Message = fmt.Sprintf("%s has no key %s, so new pods will not start unless something adds it", named.shown(), ref.Key)
		default:
			continue
		}
		missing.Cause = named.shown()
		effects = append(effects, missing)
	}
	return effects
}

// lacksKey passes over an object with no data, which is there for a controller to fill, and over a mask.
func (c *configs) lacksKey(config *manifest.Object, key string) bool {
	if key == "" || strings.Contains(key, mask.Hidden) || config.Text("type") == string(corev1.SecretTypeServiceAccountToken) {
		return false
	}
	_, has := c.data(config)[key]
	return !has && len(c.data(config)) > 0
}

// isNews reports whether this change is what makes the key go missing.
func (c *configs) isNews(s subject, ref podspec.Reference, config pair) bool {
	_, had := c.data(config.before)[ref.Key]
	return had || s.old == nil || !slices.Contains(podspec.References(&s.old.Spec, s.Namespace), ref)
}
