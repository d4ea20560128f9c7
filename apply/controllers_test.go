package apply_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/manifest"
)

// TestWithControllers holds the cases that need pods, on one control plane.
func TestWithControllers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true})
	c.AddNode(t, "node")
	testkubelet.Start(t, c.Client, nil).Script(func(pod *corev1.Pod) testkubelet.Outcome {
		if pod.Spec.Containers[0].WorkingDir == "/crash" {
			return testkubelet.Outcome{State: testkubelet.Crashing, Log: "cannot log in with hunter2-hunter2\n"}
		}
		return testkubelet.Outcome{State: testkubelet.Normal, Log: "logged in with hunter2-hunter2\n"}
	})
	for name, test := range map[string]func(*fixture){
		"selector migration": selectorMigration, "interrupted migration": interruptedMigration, "claim growth": claimGrowth,
		"crash loop": crashLoop, "unschedulable": noRoom, "hook that deletes itself": vanishingHook, "stuck hook": stuckHook,
		"broken StatefulSet": brokenSet, "hook that asks for its log": talkativeHook,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixtureOn(t, c)
			f.execution.Wait, f.timeout = true, 2*time.Minute
			f.create("admin", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NS}, provisioner: test}`)
			test(f)
		})
	}
}

var (
	oldSet = statefulSet(selectDB, "app: db", "data", "1Gi")
	newSet = statefulSet("replicas: 3, selector: {matchLabels: {name: db}},", "name: db, extra: label", "data", "1Gi")
)

func selectorMigration(f *fixture) {
	f.apply(oldSet)
	claim, pod := f.live("PersistentVolumeClaim/data-db-0").GetUID(), f.live("Pod/db-0").GetUID()

	held := strings.Replace(newSet, "replicas: 3,", "replicas: 3, updateStrategy: {type: OnDelete},", 1)
	changes := f.apply(held)
	f.wantChanges(changes, "replace StatefulSet/db")
	if diff := cmp.Diff(changes[0].Before.Field("spec", "volumeClaimTemplates"), changes[0].After.Field("spec", "volumeClaimTemplates")); diff != "" {
		f.Errorf("the plan shows defaults as changes:\n%s", diff)
	}
	f.want("Pod/db-0", "metadata.uid", string(pod))
	f.want("Pod/db-0", "metadata.ownerReferences.0.uid", string(f.live("StatefulSet/db").GetUID()))

	f.apply(newSet)
	f.want("Pod/db-0", "metadata.labels.extra", "label")
	f.want("PersistentVolumeClaim/data-db-0", "metadata.uid", string(claim))
	f.quiet(newSet)
}

func interruptedMigration(f *fixture) {
	f.apply(oldSet)
	f.client = f.cluster.Proxy(f, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/statefulsets/db") && !r.URL.Query().Has("dryRun") {
			http.Error(w, "killed before the successor is created", http.StatusTeapot)
			return
		}
		next.ServeHTTP(w, r)
	}).Client
	_, err := f.try(newSet)
	f.wantError(err, "StatefulSet/db")
	f.client = f.cluster.Client
	f.wantExists(false, "StatefulSet/db")
	f.wantExists(true, "Pod/db-0")

	f.apply(newSet)
	f.want("StatefulSet/db", "status.updatedReplicas", "3")
}

func claimGrowth(f *fixture) {
	f.apply(oldSet)
	pod := f.live("Pod/db-0").GetUID()
	grown := statefulSet(selectDB, "app: db", "data, labels: {new: label}", "2Gi")
	f.refused([]string{"claim data-db-0", "storageclass"}, grown)
	f.refused([]string{"requests.storage", "--recreate"}, statefulSet(selectDB, "app: db", "data", "1Mi"))

	f.patch("admin", "StorageClass/NS", `{"allowVolumeExpansion": true}`)
	testcluster.Eventually(f, func() error {
		_, err := f.try(grown)
		return err
	})
	f.want("PersistentVolumeClaim/data-db-0", "spec.resources.requests.storage", "2Gi")
	f.want("Pod/db-0", "metadata.uid", string(pod))
}

// timesOutWith repeats a short wait until the cluster has got far enough for the error to have these words.
func (f *fixture) timesOutWith(words string, documents ...string) (err error) {
	f.timeout = 2 * time.Second
	testcluster.Eventually(f, func() error {
		_, err = f.try(documents...)
		if !says(err, words) {
			return fmt.Errorf("the error lacks %q: %w", words, err)
		}
		return nil
	})
	return err
}

func crashLoop(f *fixture) {
	f.create("someone", secret("password: hunter2-hunter2"))
	f.apply(deployment("", ""), configMap("old", ""))
	err := f.timesOutWith("| cannot log in with ***", deployment("", "workingDir: /crash, envFrom: [{secretRef: {name: login}}],"))
	f.wantError(err, "Deployment/web", "CrashLoopBackOff")
	f.wantExists(true, "ConfigMap/old")
}

func noRoom(f *fixture) {
	err := f.timesOutWith("event FailedScheduling", deployment("", `resources: {requests: {cpu: "100000"}},`))
	f.wantError(err, "Insufficient cpu")
}

func vanishingHook(f *fixture) {
	f.options.Before = "pre-install"
	f.apply(configMap("c", ""), job("quick", "helm.sh/hook: pre-install", "ttlSecondsAfterFinished: 0,", "one"))
	f.wantEvent("Job/quick: pre-install hook succeeded")
}

func stuckHook(f *fixture) {
	f.options.Before = "pre-install"
	hook := job("migrate", "helm.sh/hook: pre-install", "", "one")
	err := f.timesOutWith("Unschedulable", strings.Replace(hook, "restartPolicy", "nodeSelector: {typo: a}, restartPolicy", 1))
	f.wantError(err, "Job/migrate")
	f.timeout = time.Minute
	f.apply(hook)
}

func brokenSet(f *fixture) {
	broken := strings.Replace(oldSet, "image: db", "image: db, workingDir: /crash", 1)
	for range 2 { // As the first template, and then as an upgrade.
		f.wantError(f.timesOutWith("CrashLoopBackOff", broken), "Pod/db-0")
		f.timeout = time.Minute
		f.apply(oldSet)
		f.want("Pod/db-0", "spec.containers.0.workingDir", "<nil>")
	}
}

func talkativeHook(f *fixture) {
	f.options.After = manifest.PostInstall
	f.apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2-hunter2}}`,
		job("report", "helm.sh/hook: post-install, helm.sh/hook-output-log-policy: hook-succeeded, helm.sh/hook-delete-policy: hook-succeeded", "", "one"))
	f.wantEvent("| logged in with ***")
}
