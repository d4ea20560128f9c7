package fit

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/manifest"
)

// KeyVariable is the environment variable that holds [Cluster.ChecksumKey] for commands that have no record to keep a
// key in.
const KeyVariable = "TOPOFORM_CHECKSUM_KEY"

// NeedsKey reports whether the rules use [Cluster.ChecksumKey].
func NeedsKey(rules []Rule) bool {
	return slices.ContainsFunc(rules, func(rule Rule) bool { return slices.Contains(rule.With, Restart) })
}

// Rechecksum updates the checksums of [Restart] in objects whose ConfigMaps or Secrets have changed since they were
// fitted. It does not change the given objects.
func Rechecksum(objects []*manifest.Object, cluster Cluster) []*manifest.Object {
	f := &fitter{Cluster: cluster, objects: slices.Clone(objects)}
	for i, o := range objects {
		if template := podspec.Of(o); template != nil && template.Annotations[podspec.ChecksumAnnotation] != "" {
			f.objects[i] = o.Clone()
			_ = f.setChecksum(Rule{}, f.objects[i]) // Its template is well formed.
		}
	}
	return f.objects
}

// setChecksum sums only the keys that the pods read, so that a change of a label or of another workload's key does not
// restart them.
func (f *fitter) setChecksum(_ Rule, o *manifest.Object) error {
	template := podspec.Of(o)
	if template == nil {
		return errors.New("its pod template is malformed: topoform check names the field")
	}
	read := map[string]string{}
	var unfollowed []string
	for _, ref := range podspec.References(&template.Spec, f.namespaceOf(o)) {
		for key, value := range f.configData(ref.ID) {
			if !ref.Reads(key) {
				continue
			}
			name := ref.String() + "/" + key
			if ref.Kind == "Secret" && f.ChecksumKey == "" {
				value = ""
				unfollowed = append(unfollowed, ref.String())
			} else if ref.Kind == "Secret" {
				value = hmacOf(f.ChecksumKey, name, value)
			}
			read[name] = value
		}
	}
	if len(unfollowed) > 0 && f.Warn != nil {
		f.Warn(fmt.Sprintf("fit restart: %s will not restart for a new value in %s: without a release's record, that takes a key in %s",
			o.ID(), unfollowed[0], KeyVariable))
	}
	if len(read) == 0 {
		return nil
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(read)) {
		fmt.Fprintf(sum, "%q%q", name, read[name])
	}
	ensureMap(podTemplate(o), "metadata", "annotations")[podspec.ChecksumAnnotation] = hex.EncodeToString(sum.Sum(nil))
	return nil
}

// hmacOf hides a Secret's value, so that someone who may read pods but not Secrets cannot test guesses against the
// checksum.
func hmacOf(key, name, value string) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%q%q", name, value)
	return string(mac.Sum(nil))
}

// configData returns the data of one of the release's own ConfigMaps and Secrets, or none.
func (f *fitter) configData(id manifest.ID) map[string]string {
	if f.configs == nil {
		f.configs = map[manifest.ID]map[string]string{}
		for _, o := range f.objects {
			if own := o.ID(); podspec.IsConfig(own) && !o.IsHook() {
				own.Namespace = f.namespaceOf(o)
				f.configs[own] = podspec.Data(o)
			}
		}
	}
	return f.configs[id]
}

func (f *fitter) namespaceOf(o *manifest.Object) string {
	return cmp.Or(o.GetNamespace(), f.Namespace, corev1.NamespaceDefault)
}
