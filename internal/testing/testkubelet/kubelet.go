// Package testkubelet replaces the kubelets of a test cluster that has no container runtime.
//
// It acts for every Node, provisions a volume for every claim, completes pod deletions, and serves logs and
// port-forwards. If [Start] was given a pod's image, the pod runs as a local process with its own command, environment,
// files and loopback address. Any other pod only gets a simulated status: ready, or complete if it belongs to a Job.
// [Kubelet.Script] makes pods stall or crash instead.
//
// Each pod has a worker (worker.go), which prepares a root directory (sandbox.go) and supervises the process
// (process.go).
package testkubelet

import (
	"context"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/cluster"
)

const tick = 100 * time.Millisecond

// Image is a container image made of statically linked local programs.
type Image struct {
	Entrypoint []string
	// Files maps paths in the image to local files.
	Files map[string]string
}

// Kubelet serves the nodes of one cluster. A cluster must not have two at a time.
type Kubelet struct {
	t       testing.TB
	config  *rest.Config
	api     kubernetes.Interface
	cache   coreinformers.Interface
	images  map[string]Image
	dir     string
	address netip.AddrPort
	running sync.WaitGroup

	attachments sync.Map // by the volume's directory

	mu        sync.Mutex
	script    func(*corev1.Pod) Outcome
	workers   map[types.UID]*worker
	addresses map[types.NamespacedName]netip.Addr
}

// Start serves the cluster until the test ends. A key of images is either a repository, which matches any tag, or a
// repository with a tag. If images is empty, no process runs. If this machine cannot run pods the test skips, or fails
// when CI is set.
func Start(t testing.TB, client *cluster.Client, images map[string]Image) *Kubelet {
	t.Helper()
	factory := informers.NewSharedInformerFactory(client.Typed, 0)
	k := &Kubelet{
		t: t, config: client.Config, api: client.Typed, cache: factory.Core().V1(), dir: t.TempDir(),
		script:    func(*corev1.Pod) Outcome { return Outcome{} },
		workers:   map[types.UID]*worker{},
		addresses: map[types.NamespacedName]netip.Addr{},
	}
	if len(images) > 0 {
		if err := canConfine(k.dir); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		} else if err != nil {
			t.Fatal(err)
		}
	}
	k.pull(images)
	k.serve()

	k.cache.Pods().Informer()
	k.cache.Nodes().Informer()
	k.cache.Services().Informer()
	k.cache.Secrets().Informer()
	k.cache.ConfigMaps().Informer()
	k.cache.PersistentVolumeClaims().Informer()
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(func() {
		stop()
		k.running.Wait()
		factory.Shutdown()
	})
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	// Each pass works from the current state, so the next pass retries whatever failed.
	k.running.Go(func() { wait.UntilWithContext(ctx, k.admitPods, tick) })
	k.running.Go(func() { wait.UntilWithContext(ctx, k.reportNodes, tick) })
	k.running.Go(func() { wait.UntilWithContext(ctx, k.provisionClaims, tick) })
	return k
}

func (k *Kubelet) admitPods(ctx context.Context) {
	pods, _ := k.cache.Pods().Lister().List(labels.Everything())
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || k.workers[pod.UID] != nil {
			continue
		}
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		if !k.addresses[name].IsValid() {
			k.addresses[name] = k.podAddress(len(k.addresses))
		}
		w := &worker{kubelet: k, name: name, uid: pod.UID, address: k.addresses[name], admitted: now()}
		k.workers[pod.UID] = w
		k.running.Go(func() { w.run(ctx) })
	}
}

// worker finds the pod that now has this name, or nil.
func (k *Kubelet) worker(namespace, name string) *worker {
	pod, err := k.cache.Pods().Lister().Pods(namespace).Get(name)
	if err != nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.workers[pod.UID]
}

// Signal sends a signal to a pod's process, and reports whether it had one.
func (k *Kubelet) Signal(namespace, name string, signal os.Signal) bool {
	w := k.worker(namespace, name)
	if w == nil {
		return false
	}
	p := w.process.Load()
	return p != nil && p.cmd.Process.Signal(signal) == nil
}

// Logs returns what a pod's container wrote when it last ran.
func (k *Kubelet) Logs(namespace, name string) string {
	w := k.worker(namespace, name)
	if w == nil {
		return ""
	}
	if p := w.process.Load(); p != nil {
		return p.log()
	}
	if pod := w.pod(); pod != nil {
		return k.outcome(pod).Log
	}
	return ""
}
