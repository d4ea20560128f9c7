package operator_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// TestOLM runs examples/olm. TOPOFORM_OLM is a clone of openshift/operator-framework-operator-controller.
func TestOLM(t *testing.T) {
	clone := os.Getenv("TOPOFORM_OLM")
	if clone == "" {
		t.Skip("set TOPOFORM_OLM to run it")
	}
	for name, namespaces := range map[string][2]string{
		"as shipped":       {"openshift-catalogd", "openshift-operator-controller"},
		"in one Namespace": {"openshift-olm", "openshift-olm"},
	} {
		t.Run(name, func(t *testing.T) { runOLM(t, clone, namespaces) })
	}
}

func runOLM(t *testing.T, clone string, namespaces [2]string) {
	s := ownSite(t, "", nil)
	s.InstallOpenShift(t)
	s.defineIn("Cluster", "config.openshift.io", "APIServer")
	s.define("monitoring.coreos.com", "ServiceMonitor")
	must(s.Client.Typed.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "openshift-config"}}, metav1.CreateOptions{}))
	for _, name := range []string{"topoform.yaml", "olm.yaml.gotmpl", "operator.yaml"} {
		content := string(must(os.ReadFile("../examples/olm/" + name)))
		if name == "olm.yaml.gotmpl" && namespaces[0] == namespaces[1] {
			content += "namespaces: {olmv1: {name: " + namespaces[0] + "}}\n"
		}
		s.write(name, content)
	}
	s.check(os.Symlink(must(filepath.Abs(clone)), s.path("operator-controller")))
	s.env = append(s.env, "CATALOGD_IMAGE=any", "OPERATOR_CONTROLLER_IMAGE=any")
	s.installWith("-c", "topoform.yaml", "-f", "operator.yaml", "--set", "env.LOG_VERBOSITY=4")
	start := s.pod()

	each := func(do func(namespace, deployment string)) {
		do(namespaces[0], "catalogd-controller-manager")
		do(namespaces[1], "operator-controller-controller-manager")
	}
	podsHave := func(parts ...string) {
		testcluster.Eventually(t, func() error {
			var pods []byte
			each(func(namespace, name string) {
				pods = append(pods, must(json.Marshal(must(s.deployment(namespace, name)).Spec))...)
			})
			for _, part := range parts {
				if !strings.Contains(string(pods), part) || strings.Contains(string(pods), "${") {
					return fmt.Errorf("want %s and no placeholder in %s", part, pods)
				}
			}
			return nil
		})
	}
	p := start()
	timed(t, "installed", func() { each(func(namespace, name string) { s.runs(namespace, name, 1) }) })
	podsHave("example.com/catalogd:4.21.0", "example.com/operator-controller:4.21.0", "--v=4", `"olm.operatorframework.io/feature-set":"standard"`)

	for i, mode := range []string{"HighlyAvailable", "SingleReplica"} {
		each(s.rollOut)
		s.shows("olm", "Available Upgradeable", "4.21.0")
		s.SetOpenShiftTopology(t, mode, mode)
		timed(t, "exit for "+mode, func() { p.exits(0) })
		timed(t, "rendered for "+mode, func() {
			p = start()
			each(func(namespace, name string) { s.runs(namespace, name, int32(2-i)) })
		})
	}

	s.PatchOpenShift(t, "featuregates", `{"spec":{"featureSet":"TechPreviewNoUpgrade"}}`)
	s.PatchOpenShift(t, "proxies", `{"status":{"httpsProxy":"http://proxy.example.com:3128"}}`, "status")
	podsHave("PreflightPermissions=true", "APIV1MetasHandler=true", `feature-set":"experimental"`, "proxy.example.com")
	s.PatchOpenShift(t, "featuregates", `{"status":{"featureGates":[{"version":"4.21.0","enabled":[{"name":"NewOLMConfigAPI"}]}]}}`, "status")
	podsHave("DeploymentConfig=true")
	apiServers := testcluster.OpenShiftResource("apiservers")
	s.Apply(t, apiServers, "cluster", "{apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}}")
	podsHave("--tls-profile=custom", "--tls-custom-version=TLSv1.2", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
	s.Apply(t, apiServers, "cluster",
		"{apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {tlsSecurityProfile: {type: Modern, modern: {}}}}")
	podsHave("--tls-custom-version=TLSv1.3", `--tls-custom-ciphers=TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256"`)
	s.wasNeverDenied()
	if failures := s.events("ReleaseFailed"); len(failures) > 0 {
		t.Errorf("failures on the way: %q", failures)
	}
}
