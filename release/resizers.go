package release

import (
	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
)

// resizers lists the memberships that a StatefulSet's annotation can name.
func resizers(*cluster.Client) map[string]apply.Resizer {
	return map[string]apply.Resizer{}
}
