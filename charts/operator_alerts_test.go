package charts_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
)

type prometheusRule struct {
	Record      string            `json:"record,omitempty"`
	Alert       string            `json:"alert,omitempty"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string           `json:"name"`
	Rules []prometheusRule `json:"rules"`
}

func TestTheAlertsFireInPrometheus(t *testing.T) {
	t.Parallel()
	// Recording rules stand in for scrapes. One operator has a release in each kind of trouble, and the other has none.
	var rules []prometheusRule
	for _, series := range []struct{ name, release, troubled, fine string }{
		{"leader", "", "0", "1"},
		{"inputs_loaded", "", "0", "1"},
		{"release_healthy", "failing", "0", "1"},
		{"release_last_success_timestamp_seconds", "stale", "time() - 3700", "time() - 3500"},
		{"release_contested_objects", "contested", "1", "0"},
		{"etcd_quorum", "etcd", "0", "1"},
		{"etcd_backup_errors_total", "etcd", "time()", "time()"},
		{"etcd_backups_total", "etcd", "0", "time()"},
		// A suspended release must raise no other alert.
		{"release_suspended", "suspended", "1", "0"},
		{"release_healthy", "suspended", "0", "1"},
		{"release_last_success_timestamp_seconds", "suspended", "0", "time()"},
	} {
		for operator, value := range map[string]string{"ops/op": series.troubled, "ops/fine": series.fine} {
			labels := map[string]string{"operator": operator, "release": series.release}
			rules = append(rules, prometheusRule{Record: "topoform_" + series.name, Expr: "vector(" + value + ")", Labels: labels})
		}
	}

	chart, err := manifest.As[struct {
		Spec ruleFile `json:"spec"`
	}](monitored(t)["PrometheusRule"])
	if err != nil {
		t.Fatal(err)
	}
	for _, alert := range chart.Spec.Groups[0].Rules {
		// The server runs in real time, so the delay is checked here. That of a stale release is in its expression.
		if delay, _ := time.ParseDuration(alert.For); delay < 5*time.Minute && alert.Alert != "TopoformReleaseStale" {
			t.Errorf("%s fires after %q", alert.Alert, alert.For)
		}
		for _, operator := range []string{"ops/op", "ops/fine"} {
			rules = append(rules, prometheusRule{
				Alert: alert.Alert, Expr: strings.ReplaceAll(alert.Expr, "ops/op", operator),
				Labels: map[string]string{"about": operator}, Annotations: alert.Annotations,
			})
		}
	}

	address := startPrometheus(t, rules)
	want := []string{
		"ops/op TopoformEtcdBackupFailing etcd",
		"ops/op TopoformEtcdNoQuorum etcd",
		"ops/op TopoformInputsNotLoading ",
		"ops/op TopoformObjectContested contested",
		"ops/op TopoformOperatorDown ",
		"ops/op TopoformReleaseFailing failing",
		"ops/op TopoformReleaseStale stale",
		"ops/op TopoformReleaseSuspended suspended",
	}
	testcluster.Eventually(t, func() error {
		got, err := firingAlerts(address)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("firing: %q, want %q", got, want)
		}
		return err
	})
}

// startPrometheus runs a server that evaluates the rules in order, and returns its address.
func startPrometheus(t *testing.T, rules []prometheusRule) string {
	program, dir := testcluster.Program(t, "prometheus", "prometheus"), t.TempDir()
	encoded, encodeErr := json.Marshal(ruleFile{[]ruleGroup{{"test", rules}}})
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(encodeErr, listenErr); err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	server := exec.CommandContext(t.Context(), program, "--web.listen-address", address, "--log.level=error")
	server.Dir, server.Stderr = dir, t.Output()
	err := errors.Join(
		listener.Close(),
		os.WriteFile(filepath.Join(dir, "rules.json"), encoded, 0o600),
		os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte("{global: {evaluation_interval: 200ms}, rule_files: [rules.json]}"), 0o600),
	)
	if err := errors.Join(err, server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	return address
}

func firingAlerts(address string) ([]string, error) {
	response, err := http.Get("http://" + address + "/api/v1/alerts")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body struct {
		Data struct {
			Alerts []struct{ Labels map[string]string }
		}
	}
	err = json.NewDecoder(response.Body).Decode(&body)
	var alerts []string
	for _, alert := range body.Data.Alerts {
		alerts = append(alerts, alert.Labels["about"]+" "+alert.Labels["alertname"]+" "+alert.Labels["release"])
	}
	slices.Sort(alerts)
	return alerts, err
}
