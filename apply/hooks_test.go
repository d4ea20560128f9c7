package apply_test

import (
	"strings"
	"testing"
	"time"

	"github.com/topoform/topoform/manifest"
)

func hookAccount(annotations string) string {
	return `{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, annotations: {` + annotations + `}}}`
}

func TestHooksRunInOrderAndAreCleanedUpAfterThePhase(t *testing.T) {
	f := newFixture(t)
	f.options.Before, f.options.After = manifest.PreInstall, manifest.PostInstall
	chart := []string{
		configMap("c", ""),
		job("migrate", "helm.sh/hook: pre-install", "ttlSecondsAfterFinished: 0,", "one"),
		hookAccount(`helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded`),
		job("announce", `helm.sh/hook: "post-install, post-upgrade"`, "", "one"),
		job("test", "helm.sh/hook: test", "", "one"),
	}
	f.must(f.applyWhile(func() {
		f.await("Job/migrate")
		f.wantExists(true, "ServiceAccount/runner")
		f.wantExists(false, "ConfigMap/c")
		f.patch("controller", "Job/migrate", jobComplete, "status")
		f.remove("Job/migrate")

		f.await("Job/announce")
		f.wantExists(true, "ConfigMap/c")
		f.patch("controller", "Job/announce", jobComplete, "status")
	}, chart...))
	f.wantExists(false, "ServiceAccount/runner", "Job/test")

	f.options.Before, f.options.After = "", ""
	f.quiet(chart...)
	f.options.Delete = true
	f.wantChanges(f.apply(), "prune ConfigMap/c", "prune Job/announce")
}

func TestFailedHookStopsTheApply(t *testing.T) {
	f := newFixture(t)
	f.options.Before = manifest.PreInstall
	err := f.applyWhile(func() {
		f.await("Job/migrate")
		f.patch("controller", "Job/migrate", jobFailed, "status")
	}, configMap("c", ""), job("migrate", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed", "", "one"))
	f.wantError(err, "Job/migrate", "pre-install hook", "out of retries")
	f.wantExists(false, "ConfigMap/c", "Job/migrate")
}

func TestHookDisplacesNoData(t *testing.T) {
	f := newFixture(t)
	f.options.Before = manifest.PreUpgrade
	hook := strings.Replace(claimed, "name: data", "name: data, annotations: {helm.sh/hook: pre-upgrade}", 1)
	f.apply(configMap("c", ""), hook)
	uid := string(f.live("PersistentVolumeClaim/data").GetUID())
	f.apply(configMap("c", "a: b"), hook)
	f.want("PersistentVolumeClaim/data", "metadata.uid", uid)

	f.create("someone", hookAccount(""))
	f.refused([]string{"ServiceAccount/runner", "--adopt"}, configMap("c", ""), hookAccount("helm.sh/hook: pre-upgrade"))
}

func TestHookAndObjectOfOneName(t *testing.T) {
	f := newFixture(t)
	f.options.Before = manifest.PreUpgrade
	for range 2 {
		f.apply(hookAccount("role: regular"), hookAccount("helm.sh/hook: pre-upgrade"))
		f.want("ServiceAccount/runner", "metadata.annotations", "map[role:regular]")
	}
}

func TestDeleteHooksHaveWhatEarlierHooksLeft(t *testing.T) {
	f := newFixture(t)
	chart := []string{configMap("c", ""), hookAccount(`helm.sh/hook: "pre-install,pre-delete"`), job("last", "helm.sh/hook: post-delete", "", "one")}
	f.options.Before = manifest.PreInstall
	f.apply(chart...)

	f.options.Delete, f.options.Before, f.options.After = true, manifest.PreDelete, manifest.PostDelete
	f.must(f.applyWhile(func() {
		f.await("Job/last")
		f.wantExists(true, "ServiceAccount/runner")
		f.wantExists(false, "ConfigMap/c")
		f.patch("controller", "Job/last", jobComplete, "status")
	}, chart...))
	f.wantExists(false, "ServiceAccount/runner")
}

func TestAHookCRDLosesNoData(t *testing.T) {
	asHook := func(definition string) string {
		return strings.Replace(definition, "metadata: {", "metadata: {annotations: {helm.sh/hook: pre-upgrade}, ", 1)
	}
	f := newFixture(t)
	f.options.Before = manifest.PreUpgrade
	f.apply(asHook(crd(bothFields)), widget("colour: red"))
	f.refused([]string{"field spec.colour would leave the schema"}, asHook(crd(sizeField)), widget("colour: red"))
	f.options.Rollback = true
	f.apply(asHook(crd(sizeField)), widget("colour: red"))
	f.want("CustomResourceDefinition/widgets.example.NS", "metadata.generation", "1")
}

func TestAHookThatHangsDoesNotBlockItsFix(t *testing.T) {
	f := newFixture(t)
	f.options.Before, f.timeout = manifest.PreInstall, 2*time.Second
	err := f.applyWhile(func() {
		f.await("Job/migrate")
		f.patch("controller", "Job/migrate", jobRunning, "status")
	}, job("migrate", "helm.sh/hook: pre-install", "", "hangs"))
	f.wantError(err, "waiting for the hook to finish")

	_, err = f.try(job("migrate", "helm.sh/hook: pre-install", "", "cured"))
	f.wantError(err, "waiting for the hook to finish")
	f.want("Job/migrate", "spec.template.spec.containers.0.image", "cured")

	_, err = f.try(job("migrate", "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed", "", "cured"))
	f.wantError(err, "waiting for the hook to finish")
	f.wantExists(false, "Job/migrate")
}

func TestOnlyAHookThatPreparesMustBeSeenToEnd(t *testing.T) {
	f := newFixture(t)
	f.options.Before, f.options.After = manifest.PreInstall, manifest.PostInstall
	vanish := func() {
		f.await("Job/work")
		f.remove("Job/work")
	}
	f.wantError(f.applyWhile(vanish, job("work", "helm.sh/hook: pre-install", "", "one")), "deleted before it finished")
	f.must(f.applyWhile(vanish, job("work", "helm.sh/hook: post-install", "", "one")))
	f.options.Delete, f.options.Before, f.options.After = true, manifest.PreDelete, ""
	f.must(f.applyWhile(vanish, job("work", "helm.sh/hook: pre-delete", "", "one")))
}
