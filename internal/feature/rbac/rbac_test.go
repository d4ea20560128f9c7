package rbac

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"
	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testproperty"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

func TestPermissionsAreEnoughAndNoMore(t *testing.T) {
	c, ctx := testcluster.Shared(t), t.Context()
	spec := release.Spec{Name: "wide", Namespace: c.Namespace(t), Chart: "testdata/wide", Wait: new(false)}
	prepared, err := release.Prepare(ctx, spec)
	if err != nil {
		t.Fatal(err)
	}
	permissions, err := Derive(ctx, []*release.Prepared{prepared}, Options{Warn: func(warning string) { t.Error(warning) }})
	if err != nil {
		t.Fatal(err)
	}
	user := c.User(t, "pipeline")
	for _, role := range permissions.Roles("any") {
		c.Grant(t, "pipeline", role.Namespace, role.Rules...)
	}

	runner := &release.Runner{Cluster: user.Client}
	for _, topology := range []string{"cluster", "HighlyAvailable", "SingleReplica"} {
		prepared.Spec.Topology = topology
		if result, err := runner.Apply(ctx, prepared, release.ApplyOptions{}); err != nil || !result.Upgraded {
			t.Fatalf("%s: %+v, %v", topology, result, err)
		}
	}
	if _, err := runner.Delete(ctx, spec.Namespace, spec.Name, release.Policy{}); err != nil {
		t.Fatal(err)
	}
	for _, request := range c.Audit(t) {
		if request.User == "pipeline" && request.Code == http.StatusForbidden {
			t.Errorf("denied: %s", request)
		}
	}

	const crds, rbac = "apiextensions.k8s.io", rbacv1.GroupName
	for _, beyond := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: "secrets", Namespace: "kube-system"},
		{Verb: "get", Resource: "configmaps", Namespace: "kube-system", Name: "other"},
		{Verb: "create", Resource: "pods", Namespace: spec.Namespace},
		{Verb: "watch", Resource: "nodes"},
		{Verb: "delete", Group: crds, Resource: "customresourcedefinitions", Name: "moose.example.com"},
		{Verb: "patch", Group: rbac, Resource: "clusterroles", Name: "cluster-admin"},
		{Verb: "bind", Group: rbac, Resource: "clusterroles", Name: "cluster-admin"},
		{Verb: "escalate", Group: rbac, Resource: "clusterroles", Name: "wide"},
	} {
		review, err := user.Client.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &beyond}}, metav1.CreateOptions{})
		if err != nil || review.Status.Allowed {
			t.Errorf("it may %s %s %s: %v", beyond.Verb, beyond.Resource, beyond.Name, err)
		}
	}
}

func TestPermissionsAreEnoughToReplace(t *testing.T) {
	c, ctx := testcluster.Shared(t), t.Context()
	namespace := c.Namespace(t)
	var revisions []*release.Prepared
	for _, values := range []string{"role=view,priority=1", "role=edit,priority=2"} {
		prepared, err := release.Prepare(ctx, release.Spec{
			Name: "replaced", Namespace: namespace, Chart: "testdata/replaced", Set: []string{values},
			Recreate: manifest.Targets{"PriorityClass/*", "Namespace/*"}, Wait: new(false),
		})
		if err != nil {
			t.Fatal(err)
		}
		revisions = append(revisions, prepared)
	}
	permissions, err := Derive(ctx, revisions, Options{Warn: func(warning string) { t.Error(warning) }})
	if err != nil {
		t.Fatal(err)
	}
	runner := &release.Runner{Cluster: c.User(t, "replacer").Client}
	for _, role := range permissions.Roles("any") {
		c.Grant(t, "replacer", role.Namespace, role.Rules...)
	}
	for _, prepared := range revisions {
		if _, err := runner.Apply(ctx, prepared, release.ApplyOptions{}); err != nil {
			t.Fatal(err)
		}
	}

	var unnamed []string
	for _, rule := range permissions.ClusterRules {
		if len(rule.ResourceNames) == 0 && slices.Contains(rule.Verbs, "create") {
			unnamed = append(unnamed, rule.Resources...)
		}
	}
	if want := []string{"clusterrolebindings", "priorityclasses"}; !slices.Equal(unnamed, want) {
		t.Errorf("it may create any of %v, want %v", unnamed, want)
	}
}

func TestPermissionsCoverTechPreviewOnEveryTopology(t *testing.T) {
	c, ctx := testcluster.Shared(t), t.Context()
	prepared, err := release.Prepare(ctx, release.Spec{Name: "preview", Namespace: c.Namespace(t), Chart: "testdata/preview", Wait: new(false)})
	if err != nil {
		t.Fatal(err)
	}
	permissions, err := Derive(ctx, []*release.Prepared{prepared}, Options{Warn: func(warning string) { t.Error(warning) }})
	if err != nil {
		t.Fatal(err)
	}
	runner := &release.Runner{Cluster: c.User(t, "previewer").Client}
	for _, role := range permissions.Roles("any") {
		c.Grant(t, "previewer", role.Namespace, role.Rules...)
	}
	facts, err := topology.Load("HighlyAvailable", "")
	if err != nil {
		t.Fatal(err)
	}
	facts.OpenShift.FeatureSet = "TechPreviewNoUpgrade"
	if result, err := runner.Apply(ctx, prepared, release.ApplyOptions{Facts: facts}); err != nil || len(result.Changes) != 2 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestBuiltInKindsAreAsAnAPIServerHasThem(t *testing.T) {
	api, err := testcluster.Shared(t).Client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	offline, checked := newKindCatalog(Options{Warn: func(warning string) { t.Error(warning) }}), 0
	for _, version := range api.Versions() {
		slash := strings.LastIndex(version, "/")
		gvk := schema.FromAPIVersionAndKind(version[:max(slash, 0)], version[slash+1:])
		served, found := api.Resource(gvk)
		if !found || gvk.Group == "example.com" || strings.HasSuffix(gvk.Kind, "Review") { // A review is no object.
			continue
		}
		checked++
		if got, want := offline.resolve(manifest.ID{Group: gvk.Group, Kind: gvk.Kind}), (kind{served.GroupResource(), served.Namespaced}); got != want {
			t.Errorf("%s: got %+v, want %+v", gvk.Kind, got, want)
		}
	}
	if checked < 50 {
		t.Errorf("checked only %d kinds", checked)
	}
}

func TestFoldingNeitherWidensNorNarrows(t *testing.T) {
	testproperty.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
		all, want := grants{}, map[string][]rbacv1.PolicyRule{}
		for range rapid.IntRange(1, 20).Draw(t, "grants") {
			on := target{GroupResource: schema.GroupResource{Group: pick("", "apps"), Resource: pick("a", "b", "c")}, name: pick("", "x", "y")}
			namespace, rule := pick(clusterWide, "shop"), on.rule(pick("get", "patch"))
			all.addRule(namespace, rule)
			want[namespace] = append(want[namespace], rule)
		}
		permissions := all.permissions()
		for _, scope := range [][2][]rbacv1.PolicyRule{
			{want[clusterWide], permissions.ClusterRules},
			{slices.Concat(want[clusterWide], want["shop"]), slices.Concat(permissions.ClusterRules, permissions.NamespaceRules["shop"])},
		} {
			_, wider := validation.Covers(scope[0], scope[1])
			_, lost := validation.Covers(scope[1], scope[0])
			if len(wider)+len(lost) > 0 {
				t.Fatalf("gained %v, lost %v", wider, lost)
			}
		}
	})
}
