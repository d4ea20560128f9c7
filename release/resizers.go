package release

import (
	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/etcd"
)

// resizers lists the memberships that a StatefulSet's annotation can name.
func resizers(client *cluster.Client) map[string]apply.Resizer {
	return map[string]apply.Resizer{"etcd": etcd.NewResizer(client)}
}
