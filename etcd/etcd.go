// Package etcd lets a program change the membership of builtin:etcd. It is a package of its own because it links
// etcd's client and gRPC, which no other release needs.
//
//	runner := &release.Runner{Cluster: client, Resizers: etcd.Resizers(client)}
package etcd

import (
	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/feature/etcd"
)

// Resizers returns the [apply.Resizer] for etcd, under the name that the chart's StatefulSet asks for.
func Resizers(client *cluster.Client) map[string]apply.Resizer {
	return map[string]apply.Resizer{"etcd": etcd.NewResizer(client)}
}
