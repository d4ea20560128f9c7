package operator_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// apps is a chart of five objects for each app.
const apps = `{{- range until (int .Values.count) }}
{{- $name := print $.Release.Name "-" . }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }} }, data: {text: first}}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ $name }} }, stringData: {password: secret-of-{{ $name }} }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ $name }} }}
---
{apiVersion: v1, kind: Service, metadata: {name: {{ $name }} }, spec: {clusterIP: None, selector: {app: {{ $name }} }, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }} }
spec:
  selector: {matchLabels: {app: {{ $name }} }}
  template:
    metadata: {labels: {app: {{ $name }} }}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - {name: app, image: app, ports: [{containerPort: 80}], envFrom: [{configMapRef: {name: {{ $name }} }}]}
{{- end }}`

// runApps returns an operator that has applied so many releases, r0 and on, with so many objects in all.
func runApps(b *testing.B, namespaces, releases, objects int) (*site, *process) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		b.Skip("memory is read from /proc")
	}
	s := newSite(b, testcluster.Start(b, testcluster.Options{}), map[string]string{"notes/templates/all.yaml": apps})
	places := []string{s.namespace}
	for len(places) < namespaces {
		places = append(places, s.Namespace(b))
	}
	file, applied := "releases:\n", []string(nil)
	for i := range releases {
		name, namespace := fmt.Sprint("r", i), places[i%namespaces]
		file += fmt.Sprintf("  - {name: %s, namespace: %s, chart: ./notes, timeout: 30m, values: [{count: %d}]}\n", name, namespace, objects/releases/5)
		applied = append(applied, fmt.Sprintf("topoform_release_revision{namespace=%q,release=%q} 1", namespace, name))
	}
	s.write("topoform.yaml", file)
	install := s.command("apply", "-c", "topoform.yaml", "--wait=false")
	install.Args = slices.Delete(install.Args, 1, 3) // With -n, it would refuse the other namespaces.
	s.check(install.Run())
	p := s.start("op")
	for _, line := range applied {
		p.serves("/metrics", line)
	}
	time.Sleep(10 * time.Second) // for the first look at their health, and for memory to be handed back
	return s, p
}

func (p *process) mebibytes(field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

func (p *process) cpuMilliseconds() float64 {
	_, rest, _ := strings.Cut(p.serves("/metrics"), "\nprocess_cpu_seconds_total ")
	return 1000 * must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
}

// BenchmarkRepair reports all the processor time that the operator takes, for each repair. Run it with -benchtime=200x:
// more would make the 20 apps of the small release contested.
func BenchmarkRepair(b *testing.B) {
	for _, objects := range []int{100, 5000} {
		b.Run(fmt.Sprint(objects, " objects"), func(b *testing.B) {
			s, p := runApps(b, 1, 1, objects)
			ctx, core := b.Context(), s.Client.Typed.CoreV1()
			for _, drift := range []struct {
				name   string
				repair func(app string)
			}{
				{"ConfigMap", func(app string) {
					s.scribble(app)
					s.noteSays(app, "first")
				}},
				{"Deployment", func(app string) {
					must(s.Client.Typed.AppsV1().Deployments(s.namespace).Patch(ctx, app, types.MergePatchType,
						[]byte(`{"spec":{"template":{"spec":{"serviceAccountName":"other"}}}}`), metav1.PatchOptions{}))
					eventually(b, "a repair", func() bool { return must(s.deployment(s.namespace, app)).Spec.Template.Spec.ServiceAccountName == app })
				}},
				{"deletion", func(app string) {
					s.check(core.ServiceAccounts(s.namespace).Delete(ctx, app, metav1.DeleteOptions{}))
					testcluster.Eventually(b, func() error {
						_, err := core.ServiceAccounts(s.namespace).Get(ctx, app, metav1.GetOptions{})
						return err
					})
				}},
			} {
				b.Run(drift.name, func(b *testing.B) {
					repairs, before := 0, p.cpuMilliseconds()
					for b.Loop() {
						drift.repair(fmt.Sprint("r0-", repairs%(objects/5)))
						repairs++
					}
					b.ReportMetric((p.cpuMilliseconds()-before)/float64(repairs), "cpu-ms/repair")
					b.ReportMetric(p.mebibytes("VmRSS"), "MiB")
				})
			}
		})
	}
}

// BenchmarkReact reports how the operator reacts to a restart, an edit of its release file, and a CRD that no chart
// asks about. Run it with -benchtime=3x.
func BenchmarkReact(b *testing.B) {
	for _, releases := range []int{1, 100} {
		b.Run(fmt.Sprint(releases, " releases"), func(b *testing.B) {
			s, p := runApps(b, 1, releases, 50*releases)
			last := fmt.Sprint("r", releases-1)
			b.Run("start to first repair", func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					p.terminate()
					s.scribble(last + "-0")
					p = s.start("op")
					b.StartTimer()
					s.noteSays(last+"-0", "first")
				}
			})
			b.Run("edit to applied", func(b *testing.B) {
				count := 10
				for b.Loop() {
					file := string(must(os.ReadFile(s.path("topoform.yaml"))))
					s.write("topoform.yaml", strings.Replace(file, fmt.Sprint("count: ", count), fmt.Sprint("count: ", count+1), 1))
					s.noteSays(fmt.Sprint("r0-", count), "first")
					count++
				}
			})
			b.Run("unrelated CRD", func(b *testing.B) {
				time.Sleep(3 * time.Second) // Let the work of the last step end.
				crds, before := 0, p.cpuMilliseconds()
				for b.Loop() {
					s.define(fmt.Sprintf("unrelated%d.example.com", crds), "Widget")
					time.Sleep(8 * time.Second) // Discovery is polled every 5 s.
					crds++
				}
				b.ReportMetric((p.cpuMilliseconds()-before)/float64(crds), "cpu-ms/CRD")
			})
		})
	}
}

// BenchmarkIdle reports what a hundred releases with 5,000 objects take while nothing changes. Run it with
// -benchtime=30x.
func BenchmarkIdle(b *testing.B) {
	for _, namespaces := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(namespaces, " namespaces"), func(b *testing.B) {
			_, p := runApps(b, namespaces, 100, 5000)
			seconds, before := 0, p.cpuMilliseconds()
			for b.Loop() {
				time.Sleep(time.Second)
				seconds++
			}
			b.ReportMetric((p.cpuMilliseconds()-before)/float64(seconds), "cpu-ms/s")
			b.ReportMetric(p.mebibytes("VmRSS"), "idle-MiB")
			b.ReportMetric(p.mebibytes("RssAnon"), "idle-anonymous-MiB")
			b.ReportMetric(p.mebibytes("VmHWM"), "peak-MiB")
		})
	}
}
