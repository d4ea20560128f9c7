package fit_test

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/fit"
)

const readsConfig = `{apiVersion: v1, kind: ConfigMap, metadata: {name: conf, labels: {version: one}}, data: {file: first}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: Hunter2, other: unread}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {template: {spec: {volumes: [{name: v, configMap: {name: conf}}],
  containers: [{name: main, volumeMounts: [{name: v, mountPath: /c}], env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: password}}}]}]}}}}`

func checksumOf(objects []*manifest.Object) string {
	return objects[2].Text("spec", "template", "metadata", "annotations", "topoform.io/config-checksum")
}

func withRestart(t *testing.T, text string, cluster fit.Cluster) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("test", []byte(text))
	if err == nil {
		objects, err = fit.Apply(objects, []fit.Rule{{Target: "StatefulSet/db", With: []fit.Adjustment{fit.Restart}}}, cluster)
	}
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestRestartFollowsJustWhatThePodsRead(t *testing.T) {
	cluster := fit.Cluster{ChecksumKey: "key"}
	base := checksumOf(withRestart(t, readsConfig, cluster))
	for edit, restarts := range map[[2]string]bool{
		{"first", "second"}: true, {"Hunter2", "Hunter3"}: true, {"file: first", "file: first, new: x"}: true,
		{"version: one", "version: two"}: false, {"unread", "changed"}: false,
		{"stringData: {password: Hunter2, other: unread}", "data: {password: SHVudGVyMg==}"}: false,
	} {
		if got := checksumOf(withRestart(t, strings.Replace(readsConfig, edit[0], edit[1], 1), cluster)); (got != base) != restarts {
			t.Errorf("%q: restarts is %t", edit, !restarts)
		}
	}
}

func TestAChecksumLetsNobodyTestAGuess(t *testing.T) {
	if checksumOf(withRestart(t, readsConfig, fit.Cluster{ChecksumKey: "a"})) == checksumOf(withRestart(t, readsConfig, fit.Cluster{ChecksumKey: "b"})) {
		t.Error("the checksum does not depend on the key")
	}
	var warnings []string
	keyless := fit.Cluster{Warn: func(warning string) { warnings = append(warnings, warning) }}
	if checksumOf(withRestart(t, readsConfig, keyless)) != checksumOf(withRestart(t, strings.Replace(readsConfig, "Hunter2", "other", 1), keyless)) {
		t.Error("with no key, the checksum depends on the password")
	}
	if len(warnings) != 2 || !strings.Contains(warnings[0], "Secret/login") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestRechecksumGivesWhatFittingWould(t *testing.T) {
	cluster := fit.Cluster{ChecksumKey: "key"}
	earlier, today := withRestart(t, readsConfig, cluster), withRestart(t, strings.Replace(readsConfig, "Hunter2", "rotated", 1), cluster)
	earlier[1] = today[1]
	if checksumOf(fit.Rechecksum(earlier, cluster)) != checksumOf(today) || checksumOf(earlier) == checksumOf(today) {
		t.Error("the checksum is not today's, or the given objects have changed")
	}
}
