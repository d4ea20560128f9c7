package operator_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/operator"
)

const webRelease = "releases: [{name: web, chart: builtin:service}]\n"

func ownSite(t *testing.T, version string, files map[string]string) *site {
	t.Helper()
	t.Parallel()
	return newSite(t, testcluster.Start(t, testcluster.Options{Version: version}), files)
}

// timed logs how long a step takes. Under load no limit would hold, so none is asserted.
func timed(t testing.TB, what string, step func()) {
	t.Helper()
	start := time.Now()
	step()
	t.Logf("%s: %s", what, time.Since(start).Round(time.Millisecond))
}

func TestFollowsNodes(t *testing.T) {
	s := ownSite(t, "", map[string]string{"topoform.yaml": webRelease})
	nodes := s.Client.Typed.CoreV1().Nodes()
	s.AddNode(t, "a", testcluster.ControlPlane, testcluster.Zone+"a")
	start := s.install("--set", "extraArgs={--hold-up=1s,--hold-down=6s}")
	p := start()
	s.runs(s.namespace, "web", 1)
	if got := *must(s.Client.Typed.CoordinationV1().Leases(s.namespace).Get(t.Context(), "topoform", metav1.GetOptions{})).Spec.LeaseDurationSeconds; got != 270 {
		t.Errorf("on a single node the Lease lasts %d s", got)
	}

	s.AddNode(t, "b", testcluster.Zone+"a")
	timed(t, "exit, with a hold of 1 s", func() { p.exits(0) })
	s.announces("TopologyChanged", "from controlPlane SingleReplica, workers SingleReplica to controlPlane SingleReplica, workers HighlyAvailable")
	timed(t, "two replicas", func() { p = start(); s.runs(s.namespace, "web", 2) })

	// A zone is rendered in place, and a node in maintenance is no change at all.
	must(nodes.Patch(t.Context(), "b", types.MergePatchType, []byte(`{"metadata":{"labels":{"topology.kubernetes.io/zone":"b"}},
		"spec":{"unschedulable":true,"taints":[{"key":"node.kubernetes.io/unschedulable","effect":"NoSchedule"},
		{"key":"node.kubernetes.io/unreachable","effect":"NoExecute"}]}}`), metav1.PatchOptions{}))
	s.routes("web", "PreferSameZone")
	p.serves("/metrics", `topoform_topology{mode="HighlyAvailable",pool="workers"} 1`, `topoform_topology_change_pending{pool="workers"} 0`)

	lost := time.Now()
	s.check(nodes.Delete(t.Context(), "b", metav1.DeleteOptions{}))
	p.logs("holding the topology")
	p.terminate()
	p = start()
	// On a slow machine the hold may be over before this process renders, and it then has no need to exit.
	eventually(t, "the end of the hold", func() bool {
		replicas := *must(s.deployment(s.namespace, "web")).Spec.Replicas
		return !p.running() || replicas == 1
	})
	if held := time.Since(lost); held < 6*time.Second {
		t.Errorf("a restart cut the hold to %s", held)
	} else {
		t.Logf("exit, with a hold of 6 s: %s", held.Round(time.Millisecond))
	}
	if !p.running() {
		p.exits(0)
		start()
	}
	timed(t, "one replica", func() { s.runs(s.namespace, "web", 1) })
	s.wasNeverDenied()
}

func TestDoesNotLowerWhatWasAppliedBeforeIt(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": webRelease})
	s.topoform("apply", "-c", "topoform.yaml", "--topology", "HighlyAvailable", "--wait=false")
	p := s.start("op")
	p.serves("/metrics", s.metric("release_revision", "web", 1), `topoform_topology_change_pending{pool="workers"} 1`)
	s.runs(s.namespace, "web", 2)
}

type clusterOperator struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Versions   []struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"versions"`
		Related []map[string]string `json:"relatedObjects"`
	} `json:"status"`
}

// shows waits until a ClusterOperator has just these conditions True, and this version.
func (s *site) shows(name, conditions, version string) (found *clusterOperator) {
	s.t.Helper()
	s.awaits("ClusterOperator/"+name, conditions+" at "+version, func() (any, error) {
		live, err := s.Client.Dynamic.Resource(testcluster.OpenShiftResource("clusteroperators")).Get(s.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		found = must(manifest.As[clusterOperator](manifest.New(live.Object)))
		got := holding(found.Status.Conditions) + " at "
		for _, entry := range found.Status.Versions {
			if entry.Name == "operator" {
				got += entry.Version
			}
		}
		return got, nil
	})
	return found
}

func TestFollowsOpenShift(t *testing.T) {
	s := ownSite(t, "", map[string]string{
		"topoform.yaml": "releases: [{name: web, chart: builtin:service, values: [web.yaml.gotmpl]}]\noperator: {clusterOperator: web}",
		"web.yaml.gotmpl": `env:
  RELEASE: {{ env "RELEASE_VERSION" | quote }}
  FACTS: "{{ .Topology.openshift.featureGates.enabled }} {{ .Topology.openshift.proxy.noProxy }}"`,
	})
	s.InstallOpenShift(t)
	install := func(version string) func() *process {
		return s.install("--set-file", `files.web\.yaml\.gotmpl=web.yaml.gotmpl`, "--set-string", "env.RELEASE_VERSION="+version)
	}
	env := func(want string) {
		s.awaits("env", want, func() (any, error) {
			env := must(s.deployment(s.namespace, "web")).Spec.Template.Spec.Containers[0].Env
			return env[0].Value + " " + env[1].Value, nil
		})
	}
	start := install("4.20.0")
	p := start()
	s.runs(s.namespace, "web", 1)
	s.shows("web", "Progressing Upgradeable", "")
	s.rollOut(s.namespace, "web")
	installed := s.shows("web", "Available Upgradeable", "4.20.0").Status
	if !slices.ContainsFunc(installed.Related, func(object map[string]string) bool {
		return object["resource"] == "deployments" && object["name"] == "web"
	}) {
		t.Errorf("the related objects are %v", installed.Related)
	}

	for i, name := range []string{"HighlyAvailable", "SingleReplica"} {
		replicas := int32(2 - i)
		s.SetOpenShiftTopology(t, name, name)
		timed(t, "exit for "+name, func() { p.exits(0) })
		timed(t, "rendered for "+name, func() { p = start(); s.runs(s.namespace, "web", replicas) })
	}

	s.PatchOpenShift(t, "featuregates", `{"status":{"featureGates":[{"version":"4.21.0"},{"version":"4.20.0","enabled":[{"name":"A"}]}]}}`, "status")
	s.PatchOpenShift(t, "proxies", `{"status":{"noProxy":".svc"}}`, "status")
	env("[A] .svc 4.20.0")
	s.rollOut(s.namespace, "web")
	s.shows("web", "Available Upgradeable", "4.20.0")

	p.terminate()
	p = install("4.21.0")()
	env("[] .svc 4.21.0")
	s.shows("web", "Available Progressing Upgradeable", "4.20.0")
	s.rollOut(s.namespace, "web")
	upgraded := s.shows("web", "Available Upgradeable", "4.21.0").Status
	if was, now := installed.Conditions[0], upgraded.Conditions[0]; was.Type != "Available" || was != now {
		t.Errorf("Available has moved from %v to %v", was, now)
	}

	s.check(s.Client.Dynamic.Resource(testcluster.OpenShiftResource("clusteroperators")).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	s.shows("web", "Available Upgradeable", "4.21.0")
	s.wasNeverDenied()

	// Another operator takes this ClusterOperator over in the middle of an upgrade.
	p.terminate()
	next := newSite(t, s.Cluster, map[string]string{"topoform.yaml": webRelease + "operator: {clusterOperator: web}"})
	next.env = append(next.env, "RELEASE_VERSION=4.20.0")
	next.start("next")
	next.shows("web", "Available Progressing Upgradeable", "4.21.0")
}

func TestCountsOutagesOfWhatItTakesOver(t *testing.T) {
	const file = "operator: {clusterOperator: web}\nreleases:\n  - {name: a, chart: ./notes, values: [{deployment: inherited}]}\n"
	s := ownSite(t, "", map[string]string{"topoform.yaml": file})
	s.InstallOpenShift(t)
	s.env = append(s.env, "RELEASE_VERSION=4.21.0")
	// While Available is False already, an outage counts at once.
	left := must(manifest.Parse("left", []byte(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: web}, spec: {},
  status: {versions: [{name: operator, version: 4.20.0}],
    conditions: [{type: Available, status: "False", reason: Theirs, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`)))[0]
	operators := s.Client.Dynamic.Resource(testcluster.OpenShiftResource("clusteroperators"))
	left.SetResourceVersion(must(operators.Create(t.Context(), &left.Unstructured, metav1.CreateOptions{})).GetResourceVersion())
	must(operators.UpdateStatus(t.Context(), &left.Unstructured, metav1.UpdateOptions{}))

	p := s.start("op")
	s.awaits("the reason of Available", "ReleaseDown", func() (any, error) {
		status, err := operator.ReadStatus(t.Context(), s.Client, s.namespace, "topoform")
		if err != nil {
			return nil, err
		}
		return cmp.Or(meta.FindStatusCondition(status.Conditions, "Available"), &metav1.Condition{}).Reason, nil
	})

	// A restart forgets nothing, and a release that is added has had no pod to lose.
	p.terminate()
	s.write("topoform.yaml", file+"  - {name: b, chart: ./notes, values: [{deployment: added}]}")
	s.start("op").serves("/metrics", s.metric("release_revision", "a", 1), s.metric("release_revision", "b", 1), `topoform_condition{type="Available"} 0`)
	s.rollOut(s.namespace, "inherited")
	s.shows("web", "Available Progressing Upgradeable", "4.20.0")
}

func TestSurvivesAnOutageAndAnUpgrade(t *testing.T) {
	s := ownSite(t, "1.30", map[string]string{"topoform.yaml": `releases:
  - {name: computed, chart: builtin:service}
  - {name: withheld, chart: builtin:service, values: [{service: {trafficDistribution: PreferClose}}]}`})
	s.AddNode(t, "a", testcluster.Zone+"a")
	s.AddNode(t, "b", testcluster.Zone+"b")
	p := s.install()()
	s.runs(s.namespace, "computed", 2)
	s.announces("TrafficDistributionNotPersisted", "PreferClose")
	p.serves("/metrics", s.metric("release_revision", "computed", 1), s.metric("release_revision", "withheld", 1))
	s.routes("computed", "")

	s.Stop(t)
	p.logs("cannot read the cluster's facts")
	if os.Getenv("TOPOFORM_SLOW") != "" {
		time.Sleep(time.Minute)
	}
	s.Restart(t, "1.34")
	timed(t, "trafficDistribution after the upgrade", func() {
		s.routes("computed", "PreferSameZone")
		s.routes("withheld", "PreferClose")
	})
	s.check(s.Client.Typed.PolicyV1().PodDisruptionBudgets(s.namespace).Delete(t.Context(), "computed", metav1.DeleteOptions{}))
	timed(t, "a repair after the outage", func() { s.runs(s.namespace, "computed", 2) })
	if !p.running() || len(s.events("TopologyChanged")) > 0 {
		t.Errorf("running: %t, changes: %s", p.running(), strings.Join(s.events("TopologyChanged"), "; "))
	}
}

func TestDegradedAfterTwoMinutes(t *testing.T) {
	slow(t)
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	s.start("op")
	s.reports("Available Upgradeable")
	s.write("topoform.yaml", oneRelease+"\nsurprise: true")
	time.Sleep(110 * time.Second)
	s.reports("Available Upgradeable")
	s.reports("Available Degraded")
	if status := s.topoform("status"); !strings.Contains(status, "surprise") {
		t.Errorf("status says:\n%s", status)
	}
	s.write("topoform.yaml", oneRelease)
	s.reports("Available Upgradeable")
}
