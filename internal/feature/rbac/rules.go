package rbac

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/feature/etcd"
	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// clusterWide is the namespace of a permission that applies across the cluster.
const clusterWide = ""

// releaseRules grant the permissions that a release needs whatever it renders.
func releaseRules() []func(*derivation, *renderedRelease) {
	return []func(*derivation, *renderedRelease){
		grantRecord, grantClusterIdentity, grantValuesFrom, grantCreateNamespace, grantTopologyDetection, grantProbes,
		grantLookups, grantClusterOperator,
	}
}

// objectRules grant the permissions that one rendered object needs.
func objectRules() []func(*derivation, scopedObject) error {
	return []func(*derivation, scopedObject) error{
		grantWrite, grantRoleRules, grantBind, grantSchemaCheck, grantReadCRD, grantPodChecks, grantPruneChecks,
		grantWorkloadReads, grantVolumeUpkeep, grantTrafficDistributionEvents, grantEtcdMembership,
		grantRouteHost, grantEndpointAddresses, grantOwnerFinalizers,
	}
}

// allow grants verbs on a whole resource, written as for kubectl, such as "poddisruptionbudgets.policy".
func (d *derivation) allow(namespace, resource string, verbs ...string) {
	d.grants.add(namespace, schema.ParseGroupResource(resource), "", verbs...)
}

// withWatchVerbs adds list and watch for an operator, which watches what it reads.
func (d *derivation) withWatchVerbs(verbs ...string) []string {
	if d.Operator {
		return append(verbs, "list", "watch")
	}
	return verbs
}

func grantRecord(d *derivation, r *renderedRelease) {
	d.allow(r.Spec.Namespace, "secrets", d.withWatchVerbs("get", "list", "create", "update", "patch", "delete")...)
}

func grantClusterIdentity(d *derivation, r *renderedRelease) {
	if saved := r.Spec.In.Saved; saved != nil && saved.ClusterID != "" {
		d.grants.add(clusterWide, schema.GroupResource{Resource: "namespaces"}, metav1.NamespaceSystem, "get")
	}
}

func grantValuesFrom(d *derivation, r *renderedRelease) {
	for _, from := range r.Spec.ValuesFrom {
		d.grants.add(r.Spec.Namespace, from.Resource().GroupResource(), from.Name, d.withWatchVerbs("get")...)
	}
}

func grantCreateNamespace(d *derivation, r *renderedRelease) {
	if r.Spec.CreateNamespace {
		d.grants.add(clusterWide, schema.GroupResource{Resource: "namespaces"}, r.Spec.Namespace, "create", "patch")
	}
}

func grantTopologyDetection(d *derivation, r *renderedRelease) {
	if r.Needs() == topology.NeedNothing || r.Spec.Pinned() {
		return
	}
	d.allow(clusterWide, "nodes", d.withWatchVerbs("list")...)
	for _, kind := range topology.OpenShiftKinds() {
		d.grants.add(clusterWide, conventionalResource(kind), "cluster", d.withWatchVerbs("get")...)
	}
}

// grantProbes allows the dry runs that detect optional fields. It must grant create, since RBAC cannot tell a dry run
// from a write.
func grantProbes(d *derivation, r *renderedRelease) {
	if r.Needs() == topology.NeedSupport {
		d.allow(r.Spec.Namespace, "services", "create")
		d.allow(r.Spec.Namespace, "poddisruptionbudgets.policy", "create")
	}
	if !d.Essential {
		for _, kind := range topology.ProbedKinds(r.AskedFields()) {
			d.grants.add(r.Spec.Namespace, conventionalResource(kind), "", "create")
		}
	}
}

func grantLookups(d *derivation, r *renderedRelease) {
	for _, id := range r.lookups {
		kind := d.kinds.resolve(id)
		if !kind.namespaced {
			id.Namespace = clusterWide
		}
		if id.Name == "" {
			d.grants.add(id.Namespace, kind.GroupResource, "", "list")
		} else if id.Namespace != "" || !kind.namespaced {
			d.grants.add(id.Namespace, kind.GroupResource, id.Name, "get")
		}
	}
}

func grantClusterOperator(d *derivation, _ *renderedRelease) {
	if d.Operator && d.ClusterOperator != "" {
		resource := conventionalResource(topology.OpenShiftKind("ClusterOperator"))
		d.grants.add(clusterWide, resource, d.ClusterOperator, d.withWatchVerbs("get", "create", "patch")...)
		resource.Resource += "/status"
		d.grants.add(clusterWide, resource, d.ClusterOperator, "update")
	}
}

// scopedObject is a rendered object with its resource and namespace resolved.
type scopedObject struct {
	*manifest.Object
	kind

	release   *renderedRelease
	namespace string
}

func (d *derivation) scope(release *renderedRelease, object *manifest.Object) scopedObject {
	p := scopedObject{Object: object, kind: d.kinds.resolve(object.ID()), release: release}
	if p.namespaced {
		p.namespace = cmp.Or(object.GetNamespace(), release.Spec.Namespace)
	}
	return p
}

func (p scopedObject) is(group string, names ...string) bool {
	return p.Group == group && slices.Contains(names, p.GetKind())
}

// grantWrite grants a namespaced object by kind in its namespace, and a cluster-scoped object by name. That works for
// create too, because server-side apply has the name in the URL. Hooks are granted by kind, since their names may
// change with every run.
func grantWrite(d *derivation, p scopedObject) error {
	name := ""
	if !p.namespaced && !p.IsHook() {
		name = p.GetName()
	}
	d.grants.add(p.namespace, p.GroupResource, "", "list", "watch")
	d.grants.add(p.namespace, p.GroupResource, name, "get", "create", "patch")
	holdsData := kinds.HoldsData(p.ID().GroupKind())
	allowDelete, recreate := p.release.Spec.AllowDelete.Matches(p.ID()), p.release.Spec.Recreate.Matches(p.ID())
	if !holdsData || p.IsHook() || allowDelete || recreate {
		d.grants.add(p.namespace, p.GroupResource, name, "delete")
	}
	// A replacement is first tried as a dry-run POST, which has no name in the URL.
	if p.is(rbacv1.GroupName, "ClusterRoleBinding") || recreate && (!holdsData || allowDelete) {
		d.grants.add(p.namespace, p.GroupResource, "", "create")
	}
	return nil
}

// grantRoleRules grants all that a chart's role grants, because Kubernetes lets a user write only roles whose
// permissions that user has. The alternative, the verb escalate, allows granting anything. It is used only for an
// aggregated ClusterRole, which cannot be written without it.
func grantRoleRules(d *derivation, p scopedObject) error {
	if !p.is(rbacv1.GroupName, "Role", "ClusterRole") {
		return nil
	}
	role, err := manifest.As[rbacv1.ClusterRole](p.Object)
	if role.AggregationRule != nil {
		d.grants.add(clusterWide, p.GroupResource, p.GetName(), "escalate")
		return err
	}
	for _, rule := range role.Rules {
		d.grants.addRule(p.namespace, rule)
	}
	return err
}

func grantBind(d *derivation, p scopedObject) error {
	if p.is(rbacv1.GroupName, "RoleBinding", "ClusterRoleBinding") {
		role := schema.GroupVersionKind{Group: rbacv1.GroupName, Kind: p.Text("roleRef", "kind")}
		if name := p.Text("roleRef", "name"); name != "" {
			d.grants.add(p.namespace, conventionalResource(role), name, "bind")
		}
	}
	return nil
}

// grantSchemaCheck lets an upgrade of a CRD check whether a field that leaves its schema is in use.
func grantSchemaCheck(d *derivation, p scopedObject) error {
	if p.ID().GroupKind() == kinds.CRD {
		resource := resourceDefinedBy(p.Object)
		d.grants.add(clusterWide, resource, "", "list")
	}
	return nil
}

// grantReadCRD lets a first install validate a custom resource against its CRD.
func grantReadCRD(d *derivation, p scopedObject) error {
	if !d.Essential && !kinds.BuiltIn(p.ID().GroupKind()) && d.isClusterWide(p.release) {
		d.grants.add(clusterWide, conventionalResource(kinds.CRD.WithVersion("")), schema.GroupResource{Group: p.Group, Resource: p.Resource}.String(), "get")
	}
	return nil
}

// grantPruneChecks lets a prune check whether the object owns data, such as a claim, that would be deleted with it.
func grantPruneChecks(d *derivation, p scopedObject) error {
	d.allow(p.namespace, "persistentvolumeclaims", "list")
	if !kinds.BuiltIn(p.ID().GroupKind()) {
		d.allow(p.namespace, "statefulsets.apps", "get")
	}
	if !p.namespaced {
		for _, resource := range []string{"namespaces", "persistentvolumes", "customresourcedefinitions.apiextensions.k8s.io"} {
			d.allow(clusterWide, resource, "list")
		}
	}
	return nil
}

// grantWorkloadReads lets an apply find the autoscaler of a workload, and explain why its pods fail.
func grantWorkloadReads(d *derivation, p scopedObject) error {
	if p.namespaced && (p.Field("spec", "replicas") != nil || p.is("apps", "Deployment", "StatefulSet", "ReplicaSet")) {
		d.allow(p.namespace, "horizontalpodautoscalers.autoscaling", "list")
	}
	if p.Group == "apps" || p.is("batch", "Job") || p.is("", "Pod") {
		d.allow(p.namespace, "pods", "list")
		d.allow(p.namespace, "pods/log", "get")
		d.allow(p.namespace, "events", "list")
	}
	return nil
}

// grantPodChecks lets an apply try a workload's pod in a dry run, and read what the pod refers to. Creating pods is no
// more than permission to create the workload already allows. A Role can grant get on its own Namespace.
func grantPodChecks(d *derivation, p scopedObject) error {
	template := podspec.Of(p.Object)
	if d.Essential || template == nil {
		return nil
	}
	d.allow(p.namespace, "pods", "create")
	d.allow(p.namespace, "resourcequotas", "list")
	d.grants.add(p.namespace, schema.GroupResource{Resource: "namespaces"}, p.namespace, "get")
	for _, reference := range podspec.References(&template.Spec, p.namespace) {
		if kind := d.kinds.resolve(reference.ID); !reference.Optional && (kind.namespaced || d.isClusterWide(p.release)) {
			d.grants.add(reference.Namespace, kind.GroupResource, reference.Name, "get")
		}
	}
	return nil
}

// isClusterWide reports whether a release has a cluster-scoped object. A release without one gets no ClusterRole just
// for an optional check.
func (d *derivation) isClusterWide(r *renderedRelease) bool {
	return slices.ContainsFunc(r.objects, func(object *manifest.Object) bool { return !d.kinds.resolve(object.ID()).namespaced })
}

// grantVolumeUpkeep lets an apply see whether a claim waits for its first pod, and relabel or delete the pods of a
// StatefulSet.
func grantVolumeUpkeep(d *derivation, p scopedObject) error {
	if p.is("", "PersistentVolumeClaim") || p.Field("spec", "volumeClaimTemplates") != nil {
		d.allow(clusterWide, "storageclasses.storage.k8s.io", "get")
	}
	if p.is("apps", "StatefulSet") {
		d.allow(p.namespace, "pods", "patch", "delete")
		d.allow(p.namespace, "persistentvolumeclaims", "list", "patch")
	}
	return nil
}

func grantTrafficDistributionEvents(d *derivation, p scopedObject) error {
	if p.is("", "Service") && p.Field("spec", "trafficDistribution") != nil {
		d.allow(p.namespace, "events", "create")
	}
	return nil
}

func grantEtcdMembership(d *derivation, p scopedObject) error {
	if !p.is("apps", "StatefulSet") || p.Annotation(apply.MembershipAnnotation) == "" {
		return nil
	}
	d.grants.add(p.namespace, schema.GroupResource{Group: "apps", Resource: "statefulsets/scale"}, p.GetName(), "update")
	for ordinal := range etcd.MaxMembers {
		pod, claim := etcd.PodName(p.GetName(), ordinal), etcd.ClaimName(p.GetName(), ordinal)
		d.grants.add(p.namespace, schema.GroupResource{Resource: "pods/eviction"}, pod, "create")
		if !d.Operator { // The operator runs in a pod, and connects to the members directly.
			d.grants.add(p.namespace, schema.GroupResource{Resource: "pods/portforward"}, pod, "get", "create")
		}
		d.grants.add(p.namespace, schema.GroupResource{Resource: "persistentvolumeclaims"}, claim, "get", "delete")
	}
	d.allow(p.namespace, "configmaps", "get", "create", "update", "delete")
	d.allow(p.namespace, "secrets", "get")
	d.allow(p.namespace, "events", "create")
	d.allow(clusterWide, "nodes", "get")
	if p.Annotation(etcd.WitnessZoneAnnotation) != "" {
		d.allow(clusterWide, "nodes", "list")
	}
	return nil
}
