package apply_test

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/manifest"
)

func TestJobIsReplacedOnceFinished(t *testing.T) {
	f := newFixture(t)
	f.apply(job("work", "", "", "one"))
	f.patch("controller", "Job/work", jobRunning, "status")
	first := string(f.live("Job/work").GetUID())

	f.apply(strings.Replace(job("work", "", "", "one"), "chart: one", "chart: two", 1))
	f.want("Job/work", "metadata.uid", first)

	f.must(f.applyWhile(func() {
		f.wantEvent("waiting for the running Job")
		f.want("Job/work", "metadata.uid", first)
		f.patch("controller", "Job/work", jobComplete, "status")
	}, job("work", "", "", "two")))
	f.want("Job/work", "spec.template.spec.containers.0.image", "two")
	f.quiet(job("work", "", "", "two"))
}

func TestExpiredJobIsNotRunAgain(t *testing.T) {
	f := newFixture(t)
	const expires = "ttlSecondsAfterFinished: 0,"
	f.apply(job("work", "", expires, "one"))
	f.remove("Job/work")
	f.execution.Wait = true
	f.quiet(job("work", "", expires, "one"))
	f.quiet(strings.Replace(job("work", "", expires, "one"), "chart: one", "chart: two", 1))

	f.execution.Wait = false
	f.wantChanges(f.apply(job("work", "", expires, "two")), "create Job/work")
}

func TestBindingIsReplaced(t *testing.T) {
	f := newFixture(t)
	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: view}}`
	f.apply(binding)
	f.wantChanges(f.apply(strings.Replace(binding, "view", "edit", 1)), "replace RoleBinding/b")
	f.want("RoleBinding/b", "roleRef.name", "edit")
}

func TestOtherImmutableFieldsNeedRecreate(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("", ""), statefulSet(selectDB, "app: db", "data", "1Gi"), claimed)
	uid := string(f.live("Deployment/web").GetUID())
	reselected := strings.ReplaceAll(deployment("", ""), "app: web", "app: new")
	f.refused([]string{"spec.selector cannot be changed: pass --recreate Deployment/web", "volumeClaimTemplates[0].metadata.name"},
		reselected, statefulSet(selectDB, "app: db", "renamed", "1Gi"), claimed)

	f.options.Recreate = manifest.Targets{"*/*"}
	f.refused([]string{"spec.replicas"}, strings.Replace(reselected, "spec: {", "spec: {replicas: -1,", 1))
	f.refused([]string{"--allow-delete PersistentVolumeClaim/data"}, strings.Replace(claimed, "ReadWriteOnce", "ReadWriteMany", 1))
	f.want("Deployment/web", "metadata.uid", uid)

	f.apply(reselected)
	f.want("Deployment/web", "spec.selector.matchLabels.app", "new")
}

func TestInvalidIsNotImmutable(t *testing.T) {
	f := newFixture(t)
	f.apply(service(""))
	f.options.Recreate = manifest.Targets{"*/*"}
	f.refused([]string{"spec.type"}, service("type: immutable,"))
}

func TestFailedJobIsRunAgainOnceItHasExpired(t *testing.T) {
	f := newFixture(t)
	chart := job("work", "", "ttlSecondsAfterFinished: 0,", "one")
	f.execution.Wait = true
	f.wantError(f.applyWhile(func() {
		f.wantEvent("Job not started")
		f.patch("controller", "Job/work", jobFailed, "status")
	}, chart), "Job Failed")
	f.remove("Job/work")
	f.execution.Wait = false
	f.wantChanges(f.apply(chart), "create Job/work")
}

func TestInheritedJobRunsOnlyIfItsWorkHasChanged(t *testing.T) {
	f := newFixture(t)
	const expires = "ttlSecondsAfterFinished: 0,"
	applier, _, err := f.plan(t.Context())
	f.must(err)
	f.inventory = applier.Inherit(nil, f.parse(job("same", "", expires, "one"), job("other", "", expires, "one")))
	f.wantChanges(f.apply(job("same", "", expires, "one"), job("other", "", expires, "two")), "create Job/other")
}

func TestHeadlessServiceNeedsRecreateForAnAddress(t *testing.T) {
	f := newFixture(t)
	f.apply(service("clusterIP: None,"))
	f.refused([]string{"spec.clusterIP", "--recreate Service/web"}, service(""))
	f.options.Recreate = manifest.Targets{"Service/web"}
	f.wantChanges(f.apply(service("")), "replace Service/web")
}
