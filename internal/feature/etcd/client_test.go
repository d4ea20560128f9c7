package etcd_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

// tlsConfig is that of an application which calls the client Service, or nil if there is no client Secret.
func (r *release) tlsConfig() *tls.Config {
	r.Helper()
	name := r.statefulSet().Annotations["topoform.io/client-secret"]
	if name == "" {
		return nil
	}
	secret := must(r.Client.Typed.CoreV1().Secrets(r.namespace).Get(r.Context(), name, metav1.GetOptions{}))(r.T)
	config := &tls.Config{ServerName: "etcd." + r.namespace + ".svc", RootCAs: x509.NewCertPool()}
	config.Certificates = append(config.Certificates, must(tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"]))(r.T))
	config.RootCAs.AppendCertsFromPEM(secret.Data["ca.crt"])
	return config
}

func connect(pod *corev1.Pod, config *tls.Config) (*clientv3.Client, error) {
	toPod := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, "2379"))
	})
	return clientv3.New(clientv3.Config{
		Endpoints: []string{"etcd." + pod.Namespace + ".svc:2379"}, TLS: config, DialOptions: []grpc.DialOption{toPod}, Logger: zap.NewNop(),
	})
}

// ask repeats a conversation with one member until it succeeds.
func (r *release) ask(pod string, talk func(context.Context, *clientv3.Client) error) {
	r.Helper()
	config := r.tlsConfig()
	testcluster.Eventually(r.T, func() error {
		client, err := connect(r.pod(pod), config)
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		return talk(ctx, client)
	})
}

func (r *release) status(pod string) (status *clientv3.StatusResponse) {
	r.Helper()
	r.ask(pod, func(ctx context.Context, client *clientv3.Client) (err error) {
		status, err = client.Status(ctx, client.Endpoints()[0])
		return err
	})
	return status
}

// hasMembers checks etcd's member list and the StatefulSet's replicas.
func (r *release) hasMembers(voters, learners int) {
	r.Helper()
	var list []*pb.Member
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		response, err := client.MemberList(ctx)
		if err == nil {
			list = response.Members
		}
		return err
	})
	voting := slices.DeleteFunc(slices.Clone(list), (*pb.Member).GetIsLearner)
	if replicas := int(*r.statefulSet().Spec.Replicas); len(voting) != voters || len(list) != voters+learners || replicas != len(list) {
		r.Fatalf("want %d voters and %d learners, but there are %d replicas for %v", voters, learners, replicas, list)
	}
}

// lead makes a pod's member the leader.
func (r *release) lead(pod string) {
	r.Helper()
	status := r.status(pod)
	for i := range int(*r.statefulSet().Spec.Replicas) {
		if name := "etcd-" + strconv.Itoa(i); r.status(name).Header.MemberId == status.Leader {
			r.ask(name, func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.MoveLeader(ctx, status.Header.MemberId)
				return err
			})
		}
	}
}

// writer writes new keys all the time, to one ready pod until that fails and then to another, as a client
// of the Service would.
type writer struct {
	*release

	stop         func()
	config       atomic.Pointer[tls.Config]
	count        atomic.Int64
	acknowledged []string
	longestStall time.Duration
}

func (r *release) write() *writer {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	w := &writer{release: r, stop: func() { cancel(); running.Wait() }}
	r.Cleanup(w.stop)
	w.reload()
	running.Go(func() {
		for last := time.Now(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			pods, _ := r.pods.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=etcd"})
			ready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !testkubelet.Ready(&pod) })
			if len(ready) == 0 {
				continue
			}
			client, err := connect(&ready[rand.IntN(len(ready))], w.config.Load())
			if err != nil {
				r.Error(err)
				return
			}
			for ; w.put(ctx, client); time.Sleep(20 * time.Millisecond) {
				w.longestStall, last = max(w.longestStall, time.Since(last)), time.Now()
			}
			_ = client.Close()
		}
	})
	w.progresses()
	return w
}

// reload takes up the client Secret as it is now, for the next connection.
func (w *writer) reload() {
	w.config.Store(w.tlsConfig())
}

func (w *writer) put(ctx context.Context, client *clientv3.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	key := fmt.Sprintf("key/%016x", rand.Uint64())
	// The bare stub fails at once on a broken connection, where the client would wait for the same pod.
	if _, err := pb.NewKVClient(client.ActiveConnection()).Put(ctx, &pb.PutRequest{Key: []byte(key), Value: []byte(key)}); err != nil {
		return false
	}
	w.acknowledged = append(w.acknowledged, key)
	w.count.Add(1)
	return true
}

// progresses waits for some more writes to be acknowledged.
func (w *writer) progresses() {
	w.Helper()
	goal := w.count.Load() + 10
	testcluster.Eventually(w.T, func() error {
		if count := w.count.Load(); count < goal {
			return fmt.Errorf("writes have stopped at %d", count)
		}
		return nil
	})
}

// finish stops writing and checks what was written.
func (w *writer) finish(members int) {
	w.Helper()
	w.progresses()
	w.stop()
	w.Logf("%d writes were acknowledged; the longest stall was %v", len(w.acknowledged), w.longestStall.Round(time.Millisecond))
	w.holds(members, w.acknowledged)
}

// holds checks that each of so many voters has all the keys, and that their hashes agree.
func (r *release) holds(members int, keys []string) {
	r.Helper()
	r.hasMembers(members, 0)
	var revision int64
	hashes := map[uint32]bool{}
	for i := range members {
		pod := "etcd-" + strconv.Itoa(i)
		stored := map[string]string{}
		r.ask(pod, func(ctx context.Context, client *clientv3.Client) error {
			all, err := client.Get(ctx, "key/", clientv3.WithPrefix())
			if err != nil {
				return err
			}
			for _, kv := range all.Kvs {
				stored[string(kv.Key)] = string(kv.Value)
			}
			if revision == 0 {
				revision = all.Header.Revision
			}
			hash, err := client.HashKV(ctx, client.Endpoints()[0], revision)
			if err == nil {
				hashes[hash.Hash] = true
			}
			return err
		})
		if lost := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return stored[key] == key }); len(lost) > 0 {
			r.Fatalf("%s has lost %d of %d acknowledged writes", pod, len(lost), len(keys))
		}
	}
	if len(hashes) != 1 {
		r.Fatalf("the members have %d different hashes at revision %d", len(hashes), revision)
	}
}
