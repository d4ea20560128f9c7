package apply_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

const trafficField = "spec.trafficDistribution"

func routed(value string) string {
	return service("trafficDistribution: " + value + ",")
}

func (f *fixture) wantWarningEvents(want ...string) {
	f.Helper()
	events, err := f.client.Typed.CoreV1().Events(f.namespace).List(f.Context(), metav1.ListOptions{FieldSelector: "type=Warning,source=topoform"})
	f.must(err)
	var got []string
	for _, event := range events.Items {
		got = append(got, event.Reason)
	}
	if !slices.Equal(got, want) {
		f.Errorf("Warning Events: %v, want %v", got, want)
	}
}

// One etcd serves each apiserver in turn, as in a cluster that is upgraded in place.
func TestTrafficDistributionOnEveryVersion(t *testing.T) {
	t.Parallel()
	reasons := map[string]map[string]string{
		"1.29": {"PreferClose": TrafficDistributionRejected, "PreferSameZone": TrafficDistributionRejected},
		"1.30": {"PreferClose": TrafficDistributionNotPersisted, "PreferSameZone": TrafficDistributionNotPersisted},
		"1.33": {"PreferSameZone": TrafficDistributionRejected},
	}
	c := testcluster.Start(t, testcluster.Options{Version: testcluster.Versions()[0]})
	var waiting []*fixture
	for i, version := range testcluster.Versions() {
		if i > 0 {
			c.Restart(t, version)
		}
		t.Log("on", version)
		for _, value := range []string{"PreferClose", "PreferSameZone"} {
			for _, upgrade := range []bool{false, true} {
				f := fixtureOn(t, c)
				if upgrade {
					f.apply(service(""))
				}
				f.apply(routed(value))
				f.quiet(routed(value))
				reason := reasons[version[:4]][value]
				if reason == "" {
					f.want("Service/web", trafficField, value)
					f.wantWarningEvents()
					continue
				}
				f.want("Service/web", trafficField, "<nil>")
				f.wantWarningEvents(reason)
				f.refused([]string{"spec.type"}, service("type: Wrong, trafficDistribution: PreferSameNode,"))
				if value == "PreferSameZone" {
					waiting = append(waiting, f)
				}
			}
		}
	}
	for _, f := range waiting {
		f.apply(routed("PreferSameZone"))
		f.want("Service/web", trafficField, "PreferSameZone")
	}
}

func TestTrafficDistributionBackOff(t *testing.T) {
	f := newFixture(t)
	const rejected = TrafficDistributionRejected
	f.apply(routed("Nonsense"))
	f.options.Now = f.options.Now.Add(59 * time.Minute)
	f.quiet(routed("Nonsense"))
	f.apply(service("trafficDistribution: Nonsense, publishNotReadyAddresses: true,"))
	f.wantWarningEvents(rejected)

	f.options.Now = f.options.Now.Add(2 * time.Minute)
	f.apply(routed("Nonsense"))
	f.wantWarningEvents(rejected, rejected)
	f.apply(routed("Other"))
	f.wantWarningEvents(rejected, rejected, rejected)

	f.apply(service(""))
	if at := f.inventory.RetryAt(); !at.IsZero() {
		t.Errorf("the back-off lasts until %v, after the field was unset", at)
	}
}

func TestTrafficDistributionOwnership(t *testing.T) {
	f := newFixture(t)
	f.apply(routed("PreferClose"))
	f.patch("someone", "Service/web", `{"spec": {"trafficDistribution": "PreferSameNode"}}`)
	f.apply(routed("PreferClose"))
	f.want("Service/web", trafficField, "PreferClose")
	f.apply(service(""))
	f.want("Service/web", trafficField, "<nil>")

	f.patch("someone", "Service/web", `{"spec": {"trafficDistribution": "PreferSameNode"}}`)
	f.quiet(service(""))
	f.apply(routed("PreferClose"))
	_, err := f.client.Typed.CoreV1().Services(f.namespace).Patch(t.Context(), "web", types.ApplyYAMLPatchType,
		[]byte(`{apiVersion: v1, kind: Service, spec: {trafficDistribution: PreferClose}}`), metav1.PatchOptions{FieldManager: "co-owner"})
	f.must(err)
	f.apply(service(""))
	f.want("Service/web", trafficField, "PreferClose")
}
