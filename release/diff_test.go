package release

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func paths(preview *Preview) string {
	var lines []string
	for _, change := range preview.Changes {
		line := fmt.Sprint(change.Action, " ", change.Object)
		for _, field := range change.Fields {
			line += " " + field.Path
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestDiffShowsKeysAndNoSecret(t *testing.T) {
	f := newFixture(t, when("keep", login("{{ .Values.value }}")), configMap("url", "db://user:{{ .Values.value }}@host"))
	f.apply("keep=true", "value=the-old-password")
	for values, want := range map[string]string{
		"keep=true,value=the-new-password": "change Secret/login data.password; change ConfigMap/url data.value",
		"value=none":                       "change ConfigMap/url data.value; prune Secret/login",
	} {
		preview := f.diff(values)
		equal(f, "diff", paths(preview), want)
		printed, err := json.Marshal(preview)
		f.must(err)
		for _, password := range []string{"the-old-password", "the-new-password"} {
			if strings.Contains(string(printed), password) || strings.Contains(string(printed), base64.StdEncoding.EncodeToString([]byte(password))) {
				t.Errorf("the diff shows a password: %s", printed)
			}
		}
	}
}

func TestDiffWithReadOnlyRights(t *testing.T) {
	f := newFixture(t, settings, strings.Replace(neverReady, "image: web", `image: "{{ .Values.image }}"`, 1))
	f.file("topology.yaml.gotmpl", "value: {{ .Topology.supports.unhealthyPodEvictionPolicy }}")
	f.spec.Topology = "HighlyAvailable"
	f.apply("image=one")
	exact := f.diff("image=two")
	equal(f, "approximate", exact.Approximate, false)

	reader := f.cluster.User(t, f.spec.Namespace)
	f.cluster.Grant(t, f.spec.Namespace, f.spec.Namespace, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}})
	f.runner.Cluster = reader.Client
	approximate := f.diff("image=two")
	equal(f, "approximate", approximate.Approximate, true)
	equal(f, "diff", paths(approximate), paths(exact))
	equal(f, "changes", len(approximate.Changes), 1)
}
