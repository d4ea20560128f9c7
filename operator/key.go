package operator

import (
	"strings"

	"github.com/topoform/topoform/release"
)

// key is a release's NAMESPACE/NAME.
type key string

func keyOf(spec release.Spec) key { return key(spec.Namespace + "/" + spec.Name) }

func (k key) split() (namespace, name string) {
	namespace, name, _ = strings.Cut(string(k), "/")
	return namespace, name
}
