package etcd_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/manifest"
)

func render(t *testing.T, args string) (map[string]*manifest.Object, string) {
	t.Helper()
	out, err := exec.Command(must(binary())(t), chart("render", 0, strings.Fields(args)...)...).CombinedOutput()
	if err != nil {
		return nil, string(out)
	}
	byName := map[string]*manifest.Object{}
	for _, object := range must(manifest.Parse("output", out))(t) {
		byName[object.ID().String()] = object
	}
	return byName, ""
}

func TestChartFollowsTheTopology(t *testing.T) {
	var template any
	for args, want := range map[string]string{
		"--topology SingleReplica":                                         "1 members, budget false, traffic ",
		"--topology DualReplica":                                           "1 members, budget false, traffic ",
		"--topology HighlyAvailable":                                       "3 members, budget true, traffic ",
		"--topology MultiZone":                                             "3 members, budget true, traffic PreferSameZone",
		"--topology MultiZone --kube-version 1.32":                         "3 members, budget true, traffic PreferClose",
		"--topology MultiZone --set service.trafficDistribution=off":       "3 members, budget true, traffic ",
		"--topology MultiZone --set members=1":                             "1 members, budget false, traffic PreferSameZone",
		"--set members=7 --set service.trafficDistribution=PreferSameNode": "7 members, budget true, traffic PreferSameNode",
	} {
		objects, problem := render(t, args+" --set tls.memberSecret=a,tls.clientSecret=b")
		if problem != "" {
			t.Fatalf("%s: %s", args, problem)
		}
		set := objects["StatefulSet/etcd"]
		got := fmt.Sprintf("%v members, budget %t, traffic %s", set.Field("spec", "replicas"),
			objects["PodDisruptionBudget/etcd"] != nil, objects["Service/etcd"].Text("spec", "trafficDistribution"))
		if got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
		if objects["Service/etcd-peer"].Field("spec", "trafficDistribution") != nil {
			t.Errorf("%s: the headless Service has a trafficDistribution", args)
		}
		if template == nil {
			template = set.Field("spec", "template")
		}
		if diff := cmp.Diff(template, set.Field("spec", "template")); diff != "" {
			t.Errorf("%s: the pod template depends on the size or the topology, so a change would restart the members:\n%s", args, diff)
		}
	}
}

func TestChartRefusals(t *testing.T) {
	for values, want := range map[string]string{
		"members=2":               "members",
		"members=0":               "members",
		"replicas=3":              "replicas",
		"members=7,witnessZone=c": "5 members at most",
		"tls.memberSecret=a":      "set both",
		"extraArgs={--initial-cluster-state=new}": "extraArgs cannot have --initial-cluster-state=new",
		"extraArgs={--force-new-cluster}":         "extraArgs cannot have",
		"extraArgs={--initial-cluster-token=a}":   "extraArgs cannot have",
		"extraArgs={--max-learners=0}":            "extraArgs cannot have",
		"extraArgs={--discovery-srv=example.com}": "extraArgs cannot have",
		"extraArgs={--quota-backend-bytes=1}":     "set quotaBytes",
		"quotaBytes=9Gi":                          "a volume of 8Gi cannot hold",
		"quotaBytes=2147483648,storage.size=2G":   "a volume of 2G cannot hold",
		"quotaBytes=4GB":                          "a quantity such as 4Gi",
		"quotaBytes=-1":                           "a quantity such as 4Gi",
		"quotaBytes=0":                            "1Mi at least",
		"tls.authorities={1,1}":                   "authorities",
		"autoCompaction.mode=revision":            "a number of revisions",
		"autoCompaction.retention=1d":             "a duration",
	} {
		if _, problem := render(t, "--set "+values); !strings.Contains(problem, want) {
			t.Errorf("%s: the error is %q, and should say %q", values, problem, want)
		}
	}
}

func TestChartReadsTheQuota(t *testing.T) {
	for values, want := range map[string]string{
		"quotaBytes=4Gi": "4294967296", "quotaBytes=1.5G": "1500000000", "quotaBytes=1000000000": "1000000000", "quotaBytes=2e9": "2000000000",
		"storage.size=1Ti": "2147483648", "storage.size=1Gi": "536870912",
	} {
		objects, problem := render(t, "--set tls.enabled=false,"+values)
		if problem != "" {
			t.Fatalf("%s: %s", values, problem)
		}
		if spec := fmt.Sprint(objects["StatefulSet/etcd"].Field("spec")); !strings.Contains(spec, "--quota-backend-bytes="+want+" ") {
			t.Errorf("%s: the quota is not %s in %s", values, want, spec)
		}
	}
}

func TestChartTakesTheRetentionsThatEtcdDoes(t *testing.T) {
	for _, compaction := range []string{
		`{"mode":"revision","retention":10000000}`, `{"mode":"revision","retention":"1000"}`,
		`{"retention":0}`, `{"retention":""}`, `{"retention":"1h30m"}`, `{"retention":"0.5h"}`,
	} {
		if _, problem := render(t, "--set tls.enabled=false --set-json autoCompaction="+compaction); problem != "" {
			t.Errorf("%s: %s", compaction, problem)
		}
	}
}

func TestTestsRunTheChartsVersion(t *testing.T) {
	version := must(runGo("../../../hack/etcd", "list", "-m", "-f", "{{.Version}}", "go.etcd.io/etcd/server/v3"))(t)
	if values := string(must(os.ReadFile("../../../charts/etcd/values.yaml"))(t)); !strings.Contains(values, etcdImage+":"+version+"\n") {
		t.Errorf("the chart's image is not of %s", version)
	}
}
