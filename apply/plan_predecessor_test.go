package apply_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/topoform/topoform/manifest"
)

func onHostPort(name, image string) string {
	return strings.NewReplacer("name: web", "name: "+name, "image: web", "image: "+image).Replace(deployment("", "ports: [{containerPort: 80, hostPort: 80}],"))
}

func denyBadImages(object *manifest.Object) string {
	if text, _ := object.MarshalJSON(); strings.Contains(string(text), `"image":"bad"`) {
		return "the image is not allowed"
	}
	return ""
}

func TestPredecessorOutlivesASuccessorThatIsRefused(t *testing.T) {
	f := newFixture(t)
	f.apply(onHostPort("old", "good"), configMap("c", ""))
	f.validate("apps", "deployments", denyBadImages)
	f.refused([]string{"the image is not allowed"}, onHostPort("new", "bad"), configMap("c", ""))

	_, err := f.try(onHostPort("new", "bad"), configMap("c", "may: lift-it"))
	f.wantError(err, "the image is not allowed")
	f.wantExists(true, "Deployment/old")
}

func TestPredecessorOutlivesASuccessorThatCannotBeWritten(t *testing.T) {
	f := newFixture(t)
	f.apply(onHostPort("old", "good"))
	f.timeout = 5 * time.Second
	f.client = f.cluster.Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			http.Error(w, "busy", http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	}).Client
	_, err := f.try(onHostPort("new", "good"))
	f.wantError(err, "Deployment/new")
	f.wantExists(true, "Deployment/old")

	f.client, f.timeout = f.cluster.Client, time.Minute
	f.wantChanges(f.apply(onHostPort("new", "good")), "prune Deployment/old", "create Deployment/new")
}

func TestNeighbourOnTheSamePortIsNoSuccessor(t *testing.T) {
	f := newFixture(t)
	f.apply(onHostPort("a", "one"), onHostPort("b", "one"))
	f.wantChanges(f.apply(onHostPort("a", "two")), "change Deployment/a", "prune Deployment/b")
}

func TestMigrationWaitsForItsDryRun(t *testing.T) {
	f := newFixture(t)
	f.apply(oldSet, configMap("c", ""))
	f.create("controller", `{apiVersion: v1, kind: Pod, metadata: {name: db-0, labels: {app: db, statefulset.kubernetes.io/pod-name: db-0}},
  spec: {containers: [{name: main, image: db}]}}`)
	f.validate("apps", "statefulsets", denyBadImages)
	relabelled := strings.NewReplacer("app: db", "app: two", "image: db", "image: bad").Replace(oldSet)
	_, err := f.try(relabelled, configMap("c", "may: lift-it"))
	f.wantError(err, "the image is not allowed")
	f.want("Pod/db-0", "metadata.labels.app", "db")
}

func TestHookThatMayOwnAClaimIsNotReplaced(t *testing.T) {
	f := newFixture(t)
	f.options.Before = manifest.PreUpgrade
	hook := strings.Replace(widget(""), "name: one", "name: one, annotations: {helm.sh/hook: pre-upgrade}", 1)
	f.create("admin", crd(""))
	f.kinds["Widget"] = "example." + f.namespace + "/v1"
	f.wantExists(false, "Widget/one")
	f.apply(configMap("c", ""), hook)
	uid := string(f.live("Widget/one").GetUID())

	f.client = f.cluster.User(t, f.namespace, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"configmaps", "widgets"}, Verbs: []string{"*"}}).Client
	f.apply(configMap("c", "a: b"), hook)
	f.wantEvent("cannot be read to tell")
	f.want("Widget/one", "metadata.uid", uid)
}

func TestATestReplacesNothingThatIsKept(t *testing.T) {
	f := newFixture(t)
	named := func(annotation string) string {
		return strings.Replace(configMap("c", ""), "name: c", "name: c, annotations: {"+annotation+"}", 1)
	}
	f.apply(configMap("other", ""), named("helm.sh/resource-policy: keep"))
	f.options.Test = true
	f.refused([]string{"ConfigMap/c", "would replace it"}, configMap("other", ""), named("helm.sh/hook: test"))
}
