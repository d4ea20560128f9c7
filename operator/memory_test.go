package operator_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testcluster"
)

const fleet = `{{- range until 200 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app-{{ . }}}, data: {text: first}}
---
{apiVersion: v1, kind: Secret, metadata: {name: app-{{ . }}}, stringData: {password: secret-of-{{ . }}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-{{ . }}}}
---
{apiVersion: v1, kind: Service, metadata: {name: app-{{ . }}}, spec: {selector: {app: app-{{ . }}}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-{{ . }}}
spec:
  selector: {matchLabels: {app: app-{{ . }}}}
  template:
    metadata: {labels: {app: app-{{ . }}}}
    spec:
      serviceAccountName: app-{{ . }}
      containers:
        - {name: app, image: app, ports: [{containerPort: 80}], envFrom: [{configMapRef: {name: app-{{ . }}}}]}
{{- end }}`

// BenchmarkOperator reports the resident memory of an operator with 1,000 objects: idle, after b.N repairs
// of drift, and then among 10,000 objects of strangers. Run it with -benchtime=1000x.
func BenchmarkOperator(b *testing.B) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		b.Skip("memory is read from /proc")
	}
	s := newSite(b, testcluster.Start(b, testcluster.Options{}), map[string]string{"topoform.yaml": oneRelease, "notes/templates/all.yaml": fleet})
	p := s.start("op")
	p.serves("/metrics", s.metric("release_revision", "a", 1))
	mebibytes := func(field string) float64 {
		time.Sleep(5 * time.Second)
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))), field+":")
		return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
	}
	idle, idleHeap := mebibytes("VmRSS"), mebibytes("RssAnon")

	cpuSeconds := func() float64 {
		_, rest, _ := strings.Cut(p.serves("/metrics"), "\nprocess_cpu_seconds_total ")
		return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
	}
	var repairs []time.Duration
	before := cpuSeconds()
	for b.Loop() {
		name := fmt.Sprint("app-", len(repairs)%200)
		s.scribble(name)
		start := time.Now()
		s.noteSays(name, "first")
		repairs = append(repairs, time.Since(start))
	}
	b.ReportMetric(1000*(cpuSeconds()-before)/float64(len(repairs)), "cpu-ms/repair")
	repaired := mebibytes("VmRSS")

	var strangers errgroup.Group
	strangers.SetLimit(16)
	for i := range 10_000 {
		strangers.Go(func() error {
			note := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("stranger-", i)}, Data: map[string]string{"text": strings.Repeat("x", 1000)}}
			_, err := s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Create(b.Context(), note, metav1.CreateOptions{})
			return err
		})
	}
	s.check(strangers.Wait())
	s.scribble("app-0")
	s.noteSays("app-0", "first")

	slices.Sort(repairs)
	b.ReportMetric(idle, "idle-MiB")
	b.ReportMetric(idleHeap, "idle-anonymous-MiB")
	b.ReportMetric(repaired, "repaired-MiB")
	b.ReportMetric(mebibytes("VmRSS"), "strangers-MiB")
	b.ReportMetric(mebibytes("VmHWM"), "peak-MiB")
	b.ReportMetric(float64(repairs[len(repairs)/2].Milliseconds()), "median-repair-ms")
	b.ReportMetric(float64(repairs[len(repairs)*99/100].Milliseconds()), "p99-repair-ms")
}
