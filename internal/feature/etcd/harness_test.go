package etcd_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

const (
	etcdImage     = "gcr.io/etcd-development/etcd"
	operatorImage = "topoform"
)

var binDir string

var binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "topoform")
	_, err := runGo("../../..", "build", "-ldflags=-s -w", "-o", path, "./cmd/topoform")
	return path, err
})

// images builds topoform, and the etcd that hack/etcd pins, which Go's build cache keeps.
var images = sync.OnceValues(func() (map[string]testkubelet.Image, error) {
	topoform, err := binary()
	tools := map[string]string{"etcd": "server", "etcdutl": "etcdutl"}
	files := map[string]string{}
	for name, tool := range tools {
		if err == nil {
			files["/usr/local/bin/"+name], err = runGo("../../../hack/etcd", "tool", "-n", tool)
		}
	}
	return map[string]testkubelet.Image{
		etcdImage:     {Files: files},
		operatorImage: {Entrypoint: []string{"/topoform"}, Files: map[string]string{"/topoform": topoform}},
	}, err
})

func runGo(dir string, args ...string) (string, error) {
	var problems bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &problems
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &problems)
	}
	return strings.TrimSpace(string(out)), nil
}

func TestMain(m *testing.M) {
	var err error
	binDir, err = os.MkdirTemp("", "topoform-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

func slow() bool {
	return os.Getenv("TOPOFORM_SLOW") != ""
}

func skipUnlessSlow(t *testing.T) {
	if !slow() {
		t.Skip("set TOPOFORM_SLOW=1 to run this")
	}
}

// kubernetes is a control plane whose pods really run.
type kubernetes struct {
	*testcluster.Cluster

	kubelet *testkubelet.Kubelet
	stalled sync.Map // of the namespace/name of each pod that may not start
}

// startKubernetes gives it a node in each of the zones.
func startKubernetes(t *testing.T, options testcluster.Options, zones ...string) *kubernetes {
	return startKubernetesWith(t, options, must(images())(t), zones...)
}

func startKubernetesWith(t *testing.T, options testcluster.Options, images map[string]testkubelet.Image, zones ...string) *kubernetes {
	options.Controllers, options.Scheduler = true, true
	k := &kubernetes{Cluster: testcluster.Start(t, options)}
	k.kubelet = testkubelet.Start(t, k.Client, images)
	k.kubelet.Script(func(pod *corev1.Pod) testkubelet.Outcome {
		if _, found := k.stalled.Load(pod.Namespace + "/" + pod.Name); found {
			return testkubelet.Outcome{State: testkubelet.Stalled}
		}
		return testkubelet.Outcome{}
	})
	for i, zone := range zones {
		k.AddNode(t, "node-"+strconv.Itoa(i), testcluster.Zone+zone)
	}
	return k
}

// scenarios runs subtests side by side, each on a release of its own. They mostly wait, so more run
// at once than -parallel would allow on a small machine.
func (k *kubernetes) scenarios(t *testing.T, scenarios map[string]func(*release)) {
	var running errgroup.Group
	running.SetLimit(4)
	for name, scenario := range scenarios {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) { scenario(k.newRelease(t)) })
			return nil
		})
	}
	_ = running.Wait()
}

// release is a release of builtin:etcd named etcd, in a namespace of its own.
type release struct {
	*testing.T
	*kubernetes

	namespace  string
	kubeconfig string
	pods       corev1client.PodInterface
	claims     corev1client.PersistentVolumeClaimInterface
}

func (k *kubernetes) newRelease(t *testing.T) *release {
	namespace, core := k.Namespace(t), k.Client.Typed.CoreV1()
	r := &release{
		T: t, kubernetes: k, namespace: namespace, kubeconfig: k.Kubeconfig,
		pods: core.Pods(namespace), claims: core.PersistentVolumeClaims(namespace),
	}
	t.Cleanup(func() {
		ctx := context.Background()
		if pods, err := r.pods.List(ctx, metav1.ListOptions{}); err == nil && t.Failed() {
			for _, pod := range pods.Items {
				log := k.kubelet.Logs(namespace, pod.Name)
				t.Logf("the log of %s ends:\n%s", pod.Name, log[max(0, len(log)-2000):])
			}
		}
		_ = core.Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{})
	})
	return r
}

func (r *release) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), must(binary())(r.T), append(args, "-n", r.namespace)...)
	cmd.Env = []string{"KUBECONFIG=" + r.kubeconfig, "HOME=" + binDir}
	return cmd
}

// run runs topoform, and returns all that it printed.
func (r *release) run(wantStatus int, args ...string) string {
	r.Helper()
	cmd := r.command(args...)
	out, err := cmd.CombinedOutput()
	r.Logf("topoform %s\n%s", strings.Join(args, " "), out)
	if cmd.ProcessState.ExitCode() != wantStatus {
		r.Fatalf("the exit status is not %d: %v", wantStatus, err)
	}
	return string(out)
}

func chart(verb string, members int, more ...string) []string {
	if members > 0 {
		more = append(more, "--set", "members="+strconv.Itoa(members))
	}
	return append([]string{verb, "etcd", "builtin:etcd"}, more...)
}

// apply must succeed. With no members, the size is computed.
func (r *release) apply(members int, more ...string) string {
	r.Helper()
	return r.run(0, chart("apply", members, more...)...)
}

// says checks that the text has the phrases, in this order.
func (r *release) says(text string, phrases ...string) {
	r.Helper()
	rest := text
	for _, phrase := range phrases {
		var found bool
		_, rest, found = strings.Cut(rest, phrase)
		if !found {
			r.Fatalf("%q is missing or out of order in:\n%s", phrase, text)
		}
	}
}

func (r *release) statefulSet() *appsv1.StatefulSet {
	r.Helper()
	return must(r.Client.Typed.AppsV1().StatefulSets(r.namespace).Get(r.Context(), "etcd", metav1.GetOptions{}))(r.T)
}

func (r *release) pod(name string) *corev1.Pod {
	r.Helper()
	return must(r.pods.Get(r.Context(), name, metav1.GetOptions{}))(r.T)
}

func (r *release) claimUID(pod string) types.UID {
	r.Helper()
	return must(r.claims.Get(r.Context(), "data-"+pod, metav1.GetOptions{}))(r.T).UID
}

// stall keeps a pod's container from starting, or starting again, until the function that it returns is called.
func (r *release) stall(pod string) (lift func()) {
	r.stalled.Store(r.namespace+"/"+pod, true)
	return func() { r.stalled.Delete(r.namespace + "/" + pod) }
}

func (r *release) signal(signal os.Signal, pods ...string) {
	r.Helper()
	for _, pod := range pods {
		if !r.kubelet.Signal(r.namespace, pod, signal) {
			r.Fatalf("%s has no process", pod)
		}
	}
}

func (r *release) awaitPod(name, what string, holds func(*corev1.Pod) bool) {
	r.Helper()
	testcluster.Eventually(r.T, func() error {
		pod, err := r.pods.Get(r.Context(), name, metav1.GetOptions{})
		if err == nil && !holds(pod) {
			return errors.New(name + " is not " + what)
		}
		return err
	})
}

// must fails the test on an error: must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
