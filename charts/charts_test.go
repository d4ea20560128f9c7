package charts_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart/loader"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/charts"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func ExampleNames() {
	fmt.Println(charts.Names())
	// Output: [etcd operator service]
}

func TestEmbeddedChartsAreThoseThatHelmReads(t *testing.T) {
	for _, name := range charts.Names() {
		onDisk, err := loader.LoadDir(name)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string][]byte{}
		for _, file := range onDisk.Raw {
			want[file.Name] = file.Data
		}
		got, err := charts.Files(name)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-on disk +embedded):\n%s", name, err, diff)
		}
	}
}

type values = map[string]any

func render(t *testing.T, spec release.Spec, given values) ([]*manifest.Object, error) {
	t.Helper()
	spec.Values = []release.Layer{{Inline: given}}
	prepared, err := release.Prepare(t.Context(), spec)
	if err != nil {
		return nil, err
	}
	env, err := spec.Offline()
	if err != nil {
		return nil, err
	}
	output, err := prepared.Render(t.Context(), env)
	if err != nil {
		return nil, err
	}
	return output.Objects()
}

// find returns the zero value if no object is of that kind.
func find[T any](t *testing.T, kind string, spec release.Spec, given values) *T {
	t.Helper()
	objects, err := render(t, spec, given)
	found := new(T)
	for _, object := range objects {
		if object.GetKind() == kind {
			found, err = manifest.As[T](object)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func service(topology string) release.Spec {
	return release.Spec{Name: "web", Chart: "builtin:service", Topology: topology}
}

func TestServiceFollowsTheTopology(t *testing.T) {
	const (
		single    = "replicas=1 surge=1"
		redundant = "replicas=2 surge=0 budget=1,AlwaysAllow apart spread"
	)
	controlPlane := values{"pool": "controlPlane"}
	for _, test := range []struct {
		topology, version string
		values            values
		want              string
	}{
		{"SingleReplica", "", nil, single},
		{"External", "", nil, single},
		{"External", "", controlPlane, single},
		{"SingleReplica", "", controlPlane, single + " pinned"},
		{"DualReplica", "", controlPlane, redundant + " pinned"},
		{"HighlyAvailableArbiter", "", nil, redundant},
		{"HighlyAvailable", "", nil, redundant},
		{"MultiZone", "1.30", nil, redundant},
		{"MultiZone", "1.33", nil, redundant + " PreferClose"},
		{"MultiZone", "1.34", nil, redundant + " PreferSameZone"},
		{"MultiZone", "", values{"service": values{"trafficDistribution": false}}, redundant},
		{"SingleReplica", "", values{"service": values{"trafficDistribution": "PreferSameNode"}}, single + " PreferSameNode"},
		{"HighlyAvailable", "", values{"replicas": 0}, "replicas=0 surge=1"},
		{"SingleReplica", "", values{"replicas": 3}, "replicas=3 surge=1"},
	} {
		spec := service(test.topology)
		spec.KubeVersion = test.version
		deployment := find[appsv1.Deployment](t, "Deployment", spec, test.values).Spec
		got := fmt.Sprintf("replicas=%d surge=%s", *deployment.Replicas, deployment.Strategy.RollingUpdate.MaxSurge)
		if budget := find[policyv1.PodDisruptionBudget](t, "PodDisruptionBudget", spec, test.values).Spec; budget.Selector != nil {
			got += fmt.Sprintf(" budget=%s,%s", budget.MaxUnavailable, *budget.UnhealthyPodEvictionPolicy)
		}
		pod := deployment.Template.Spec
		if pod.Affinity != nil && pod.Affinity.PodAntiAffinity != nil {
			got += " apart"
		}
		if len(pod.TopologySpreadConstraints) > 0 {
			got += " spread"
		}
		if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
			got += " pinned"
		}
		if traffic := find[corev1.Service](t, "Service", spec, test.values).Spec.TrafficDistribution; traffic != nil {
			got += " " + *traffic
		}
		if got != test.want {
			t.Errorf("%s %s %v: got %s, want %s", test.topology, test.version, test.values, got, test.want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for _, text := range []string{"yes", "1.30", "a: b # c", "'\"\\", "{{ .Release.Name }}", "one\n---\nkind: Secret\n", "trailing\n\n", "ünï <&>"} {
		spec := service("")
		spec.Name = "true"
		pod := find[appsv1.Deployment](t, "Deployment", spec, values{
			"image": text, "args": []any{text}, "env": values{"A": text, "B": 1_000_000}, "priorityClassName": text,
			"podAnnotations": values{"a": text}, "podLabels": values{"a": text, "app.kubernetes.io/instance": "other"}, "nodeSelector": values{"a": text},
		}).Spec.Template
		files := find[corev1.ConfigMap](t, "ConfigMap", release.Spec{Name: "op", Chart: "builtin:operator"}, values{"files": values{"z": text}}).Data
		container := pod.Spec.Containers[0]
		for i, got := range []string{
			container.Image, container.Args[0], container.Env[0].Value, pod.Spec.PriorityClassName,
			pod.Annotations["a"], pod.Labels["a"], pod.Spec.NodeSelector["a"], files["z"],
		} {
			if got != text {
				t.Errorf("field %d: %q became %q", i, text, got)
			}
		}
		if container.Env[1].Value != "1000000" || pod.Labels["app.kubernetes.io/instance"] != "true" {
			t.Errorf("a million is %q, and the selector's label %q", container.Env[1].Value, pod.Labels["app.kubernetes.io/instance"])
		}
	}
}

func TestAMisspeltValueIsRefused(t *testing.T) {
	for _, chart := range []string{"builtin:service", "builtin:operator"} {
		if _, err := render(t, release.Spec{Name: "a", Chart: chart}, values{"replicaCount": 3}); err == nil || !strings.Contains(err.Error(), "replicaCount") {
			t.Errorf("%s: got %v", chart, err)
		}
	}
}

func TestPodsAreAdmittedAsRestricted(t *testing.T) {
	core := testcluster.Shared(t).Client.Typed.CoreV1()
	restricted := metav1.ObjectMeta{Name: "restricted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	if _, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: restricted}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	for i, test := range []struct {
		chart    string
		values   values
		admitted bool
	}{
		{"builtin:service", values{"pool": "controlPlane"}, true},
		{"builtin:operator", values{"files": values{"charts/a/Chart.yaml": "text"}}, true},
		{"builtin:service", values{"podSecurityContext": values{"runAsNonRoot": false}}, false},
	} {
		template := find[appsv1.Deployment](t, "Deployment", release.Spec{Name: "a", Chart: test.chart, Topology: "MultiZone"}, test.values).Spec.Template
		template.Name = fmt.Sprint("pod-", i)
		_, err := core.Pods(restricted.Name).Create(t.Context(), &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		if (err == nil) != test.admitted {
			t.Errorf("%s %v: got %v", test.chart, test.values, err)
		}
	}
}
