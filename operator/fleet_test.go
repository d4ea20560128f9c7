package operator_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testregistry"
)

// TestAFleetFollowsOneTag logs how long a change takes to arrive, and what each cluster asks of the registry.
func TestAFleetFollowsOneTag(t *testing.T) {
	slow(t)
	const (
		interval = 3 * time.Second
		file     = "releases: [{name: web, chart: builtin:service, wait: false, values: [{image: %q}]}]"
	)
	type member struct {
		*site
		replicas int32
		traffic  string
		start    func() *process
		running  *process
	}
	registry, signer := testregistry.Start(t), testregistry.NewSigner(t)
	var fleet []*member
	for _, cluster := range []struct {
		version  string
		zones    []string
		replicas int32
		traffic  string
	}{{"1.30", []string{"a"}, 1, ""}, {"1.31", []string{"a", "b"}, 2, "PreferClose"}, {"1.34", []string{"a", "b", "c"}, 2, "PreferSameZone"}} {
		s := newSite(t, testcluster.Start(t, testcluster.Options{Version: cluster.version}), nil)
		for _, zone := range cluster.zones {
			s.AddNode(t, zone, testcluster.ControlPlane, testcluster.Zone+zone)
		}
		fleet = append(fleet, &member{site: s, replicas: cluster.replicas, traffic: cluster.traffic})
	}

	// The bundle is signed before the tag moves, so that no cluster ever sees it unsigned.
	tag, author := registry.Address("fleet:stable"), fleet[0]
	publish := func(image string) (digest string) {
		author.write("topoform.yaml", fmt.Sprintf(file, image))
		pinned, digest := author.push(registry.Address("fleet:next"))
		signer.Sign(t, pinned)
		author.push(tag)
		return digest
	}
	arrives := func(image, digest string) {
		since := time.Now()
		for _, m := range fleet {
			m.awaits("the image", image, func() (any, error) {
				web, err := m.deployment(m.namespace, "web")
				if err != nil {
					return nil, err
				}
				return web.Spec.Template.Spec.Containers[0].Image, nil
			})
			m.runs(m.namespace, "web", m.replicas)
			m.routes("web", m.traffic)
		}
		t.Logf("%s is on all three after %s, with an interval of %s", image, time.Since(since).Round(time.Millisecond), interval)
		for _, m := range fleet {
			m.running.serves("/metrics", fmt.Sprintf("topoform_bundle_info{digest=%q} 1", digest))
		}
	}
	allRepair := func() {
		for _, m := range fleet {
			m.check(m.Client.Typed.CoreV1().Services(m.namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
			m.routes("web", m.traffic)
		}
	}
	requestsDuring := func(what string, step func()) {
		before := len(registry.Requests())
		step()
		counts := map[string]int{}
		for _, request := range registry.Requests()[before:] {
			request, _, _ = strings.Cut(request, "sha256")
			counts[request]++
		}
		t.Logf("requests of three clusters, %s: %v", what, counts)
	}

	digest := publish("web:1")
	for _, m := range fleet {
		m.installWith("-c", tag, "--plain-http", "--interval", interval.String(), "--verify-key", signer.PublicKeyFile)
		m.start = m.pod()
	}
	for _, m := range fleet {
		m.running = m.start()
	}
	arrives("web:1", digest)
	requestsDuring("in ten idle intervals", func() { time.Sleep(10 * interval) })
	digest = publish("web:2")
	requestsDuring("for a change", func() { arrives("web:2", digest) })

	registry.SetDown(true)
	for _, m := range fleet {
		m.announces("BundleUnavailable", "")
	}
	allRepair()
	for _, m := range fleet {
		m.running.terminate()
		m.running = m.start()
	}
	allRepair()
	arrives("web:2", digest)

	requestsDuring("for the first poll after a restart", func() {
		registry.SetDown(false)
		for _, m := range fleet {
			m.running.serves("/metrics", "topoform_inputs_loaded 1")
		}
	})
	arrives("web:3", publish("web:3"))
	for _, m := range fleet {
		m.wasNeverDenied()
	}
}
