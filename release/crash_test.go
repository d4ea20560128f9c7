package release

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// sample has an object for each thing that an upgrade can do. Its values are version 1, 2 or 3.
var sample = []string{
	configMap("changed", "{{ .Values.version }}"),
	configMap("only-{{ .Values.version }}", ""),
	login(randomPassword),
	hook("hook", "pre-upgrade,post-upgrade"),
	"{{ if eq (int .Values.version) 1 }}\n" + claim + "\n{{ end }}",
	`apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: replaced}
roleRef: {kind: ClusterRole, name: "role-{{ .Values.version }}"}`,
	`apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  {{ if eq (int .Values.version) 1 }}replicas: 4{{ else }}strategy: {type: Recreate}{{ end }}
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}`,
	`{{ if ne (int .Values.version) 1 }}
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
{{ end }}`,
}

// fault breaks one request of a run.
type fault struct {
	at int32
	// fatal lets no later request through either, as if the process had been killed.
	fatal bool
	// delivered lets the request reach the apiserver, and loses only its answer.
	delivered bool

	kill     context.CancelFunc
	next     http.RoundTripper
	requests atomic.Int32
}

func (f *fault) RoundTrip(request *http.Request) (*http.Response, error) {
	n := f.requests.Add(1)
	if n < f.at || n > f.at && !f.fatal {
		return f.next.RoundTrip(request)
	}
	if n == f.at && f.delivered {
		if response, err := f.next.RoundTrip(request); err == nil {
			response.Body.Close()
		}
	}
	if f.fatal {
		f.kill()
	}
	return nil, errors.New("injected fault")
}

// upgradeThrough runs the upgrade to version 2 with a fault, and then an undisturbed apply of a version.
func upgradeThrough(t *testing.T, broken *fault, version int) (state map[string]any) {
	f := fixtureOn(t, testcluster.Shared(t), sample...)
	f.apply("version=1")
	password, uid := f.password(), f.configMap("changed").UID

	config := rest.CopyConfig(f.cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		broken.next = next
		return broken
	})
	client, err := cluster.New(config)
	f.must(err)
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	broken.kill = kill
	_, _ = (&Runner{Cluster: client}).Apply(ctx, f.prepare("version=2"), ApplyOptions{})

	f.takeLock()
	f.apply(fmt.Sprint("version=", version))
	f.quiet(fmt.Sprint("version=", version))
	equal(f, "password", f.password(), password)
	equal(f, "UID", f.configMap("changed").UID, uid)

	state = f.snapshot(t.Context())
	f.delete(Policy{AllowDelete: append(f.spec.AllowDelete, "*/*")})
	if left := f.snapshot(t.Context()); len(left) > 0 || len(f.secretNames()) > 0 {
		t.Errorf("a delete left %v and %v", left, f.secretNames())
	}
	return state
}

// snapshot holds the content of everything in the namespace, but for Secrets.
func (f *fixture) snapshot(ctx context.Context) map[string]any {
	state := map[string]any{}
	for _, name := range []string{
		"configmaps.v1.", "persistentvolumeclaims.v1.", "deployments.v1.apps",
		"horizontalpodautoscalers.v2.autoscaling", "rolebindings.v1.rbac.authorization.k8s.io",
	} {
		resource, _ := schema.ParseResourceArg(name)
		list, err := f.cluster.Client.Dynamic.Resource(*resource).Namespace(f.spec.Namespace).List(ctx, metav1.ListOptions{})
		f.must(err)
		for _, item := range list.Items {
			if key := strings.ToLower(item.GetKind()) + "/" + item.GetName(); item.GetDeletionTimestamp() == nil {
				delete(item.Object, "metadata")
				state[key] = item.Object
			}
		}
	}
	return state
}

func TestApplyRecoversFromAFaultAtEveryRequest(t *testing.T) {
	t.Parallel()
	harmless := &fault{at: 1 << 30}
	want := map[int]map[string]any{2: upgradeThrough(t, harmless, 2), 3: upgradeThrough(t, &fault{at: 1 << 30}, 3)}
	if spec, _ := want[2]["deployment/web"].(map[string]any)["spec"].(map[string]any); spec["replicas"] != int64(4) || len(want[2]) != 7 {
		t.Fatalf("an undisturbed upgrade gives %v", want[2])
	}

	random := rand.New(rand.NewPCG(1, 2))
	for at := range harmless.requests.Load() {
		for _, fatal := range []bool{true, false} {
			broken, version := &fault{at: at + 1, fatal: fatal, delivered: random.IntN(2) == 0}, 2+random.IntN(2)
			t.Run(fmt.Sprintf("request %d fatal %t delivered %t then version %d", broken.at, fatal, broken.delivered, version), func(t *testing.T) {
				t.Parallel()
				if diff := cmp.Diff(want[version], upgradeThrough(t, broken, version)); diff != "" {
					t.Errorf("the end state differs (-undisturbed +got):\n%s", diff)
				}
			})
		}
	}
}
