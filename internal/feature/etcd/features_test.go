package etcd_test

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestChartOnRealPods(t *testing.T) {
	skipUnlessSlow(t)
	// Before 1.31 port-forward is by SPDY, and trafficDistribution is dropped.
	startKubernetes(t, testcluster.Options{Version: "1.30"}, "a", "b", "c").scenarios(t, map[string]func(*release){
		"new selector":         growsWithNewSelector,
		"certificates":         certificates,
		"traffic distribution": refusedTrafficDistribution("PreferClose", "TrafficDistributionNotPersisted"),
	})
}

func growsWithNewSelector(r *release) {
	r.apply(1)
	w := r.write()
	claim := r.claimUID("etcd-0")
	args := chart("apply", 3, "--set", "selectorLabels.tier=data,podLabels.team=storage")
	r.says(r.run(0, args...), "promote etcd-2", "restart etcd-0")
	w.finish(3)
	selector := r.statefulSet().Spec.Selector.MatchLabels
	if selector["tier"] != "data" || selector["team"] != "" || r.claimUID("etcd-0") != claim {
		r.Errorf("the selector is %v, or the volume was replaced", selector)
	}
	for i := range 3 {
		if pod := r.pod("etcd-" + strconv.Itoa(i)); pod.Labels["tier"] != "data" || pod.Labels["team"] != "storage" {
			r.Errorf("%s has the labels %v", pod.Name, pod.Labels)
		}
	}
	r.writesNothing(args...)
}

func (r *release) get(pod, port string, config *tls.Config) (*tls.ConnectionState, error) {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Get("https://" + net.JoinHostPort(r.pod(pod).Status.PodIP, port) + "/version")
	if err != nil {
		return nil, err
	}
	return response.TLS, response.Body.Close()
}

func certificates(r *release) {
	r.apply(1)
	w := r.write()
	founder, config := r.pod("etcd-0").UID, r.tlsConfig()
	anonymous := config.Clone()
	anonymous.Certificates = nil
	must(r.get("etcd-0", "2379", config))(r.T)
	if _, err := r.get("etcd-0", "2379", anonymous); err == nil {
		r.Error("a client with no certificate was served")
	}
	if _, err := r.get("etcd-0", "2380", config); err == nil {
		r.Error("a client was served as a peer")
	}

	// A change of names makes a new certificate, just as age does.
	r.apply(1, "--set", "tls.extraNames={etcd.example.com}")
	testcluster.Eventually(r.T, func() error {
		state, err := r.get("etcd-0", "2379", config)
		if err == nil && !slices.Contains(state.PeerCertificates[0].DNSNames, "etcd.example.com") {
			return errors.New("the old certificate is still served")
		}
		return err
	})
	if pod := r.pod("etcd-0"); pod.UID != founder || pod.Status.ContainerStatuses[0].RestartCount > 0 {
		r.Error("the new certificate restarted the member")
	}

	secrets := r.Client.Typed.CoreV1().Secrets(r.namespace)
	for _, name := range []string{"member", "client"} {
		generated := must(secrets.Get(r.Context(), "etcd-"+name, metav1.GetOptions{}))(r.T)
		own := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "own-" + name}, Data: generated.Data}
		must(secrets.Create(r.Context(), own, metav1.CreateOptions{}))(r.T)
	}
	r.apply(3, "--set", "tls.memberSecret=own-member,tls.clientSecret=own-client")
	w.finish(3)
}

func refusedTrafficDistribution(value, reason string) func(*release) {
	return func(r *release) {
		r.apply(1, "--set", "service.trafficDistribution="+value)
		r.hasMembers(1, 0)
		events := must(r.Client.Typed.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{
			FieldSelector: "type=Warning,reason=" + reason,
		}))(r.T)
		if len(events.Items) != 1 {
			r.Errorf("there are %d Warning Events, not 1", len(events.Items))
		}
	}
}
