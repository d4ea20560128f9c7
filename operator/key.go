package operator

import (
	"strings"

	"github.com/topoform/topoform/release"
)

// releaseKey identifies a release as NAMESPACE/NAME.
type releaseKey string

func keyOf(spec release.Spec) releaseKey { return releaseKey(spec.Namespace + "/" + spec.Name) }

func (k releaseKey) split() (namespace, name string) {
	namespace, name, _ = strings.Cut(string(k), "/")
	return namespace, name
}
