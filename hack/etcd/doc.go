// Package etcd pins the etcd, etcdctl and etcdutl that tests run, as tools of a module of their own so that
// the server's dependencies stay out of topoform's. Keep the version that of charts/etcd's image.
package etcd
