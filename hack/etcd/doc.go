// Package etcd pins the etcd, etcdctl and etcdutl that tests run, as tools. It is a separate module, so that the
// etcd server's dependencies stay out of topoform's go.mod. Keep the version equal to that of the image in charts/etcd.
package etcd
