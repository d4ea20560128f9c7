package topology_test

import (
	"crypto/tls"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/topology"
)

func TestDetectTLSProfile(t *testing.T) {
	c := testcluster.Shared(t)
	if profile := mustDetect(t, c).OpenShift.TLSProfile; profile == nil || profile.MinVersion != "" {
		t.Errorf("off OpenShift the profile is %+v, want an empty one", profile)
	}
	c.InstallOpenShift(t, "APIServer")

	var known []string
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		known = append(known, suite.Name)
	}
	for _, want := range []struct {
		profile, version, last string
		count                  int
	}{
		{`null`, "VersionTLS12", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", 9},
		{`{"type": "Modern"}`, "VersionTLS13", "TLS_CHACHA20_POLY1305_SHA256", 3},
		{`{"type": "Old"}`, "VersionTLS10", "TLS_RSA_WITH_3DES_EDE_CBC_SHA", 21},
		{
			`{"type": "Custom", "custom": {"minTLSVersion": "VersionTLS11", "ciphers": ["DHE-RSA-AES128-SHA256", "ECDHE-RSA-AES128-SHA"]}}`,
			"VersionTLS11", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", 1,
		},
	} {
		c.PatchOpenShift(t, "apiservers", `{"spec": {"tlsSecurityProfile": `+want.profile+`}}`)
		got := mustDetect(t, c).OpenShift.TLSProfile
		if got.MinVersion != want.version || len(got.Ciphers) != want.count || got.Ciphers[want.count-1] != want.last {
			t.Errorf("%s gave %+v", want.profile, got)
		}
		if i := slices.IndexFunc(got.Ciphers, func(name string) bool { return !slices.Contains(known, name) }); i >= 0 {
			t.Errorf("Go has no cipher %s", got.Ciphers[i])
		}
	}

	detectAs := func(access testcluster.Access) (*topology.Facts, error) {
		api, err := access.Client.Discover(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return topology.Detect(t.Context(), access.Client, api, topology.Options{Need: topology.NeedShape})
	}
	user := c.User(t, "without-apiservers", rbacv1.PolicyRule{
		APIGroups: []string{"", "config.openshift.io"}, Resources: []string{"nodes", "infrastructures", "featuregates", "proxies"}, Verbs: []string{"get", "list"},
	})
	if facts, err := detectAs(user); err != nil || facts.OpenShift.TLSProfile != nil {
		t.Errorf("without permission to read the profile: got %+v, %v; want the other facts", facts, err)
	}
	c.PatchOpenShift(t, "apiservers", `{"spec": {"tlsSecurityProfile": {"type": "Future"}}}`)
	if _, err := detectAs(c.Access); err == nil || !strings.Contains(err.Error(), `unknown type "Future"`) {
		t.Errorf("an unknown profile gave %v", err)
	}
}
