package rbac

import (
	"cmp"
	"errors"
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

// everywhere is the namespace of a right that holds across the cluster.
const everywhere = ""

// releaseRules give the rights that a release takes whatever it renders.
func releaseRules() []func(*derivation, *footprint) {
	return []func(*derivation, *footprint){keepRecord, identifyCluster, readValues, createNamespace, detectShape, probeSupport, lookUp, reportStatus}
}

// objectRules give the rights that one object takes.
func objectRules() []func(*derivation, placed) error {
	return []func(*derivation, placed) error{
		writeObject, holdWhatRolesGrant, bindRoles, guardDefinitions, readDefinition, checkPods, guardOwnedData,
		tendWorkloads, tendVolumes, noteTrafficDistribution, stepMembership,
		setRouteHost, setEndpointAddresses, blockOwnerDeletion,
	}
}

// allow takes a resource as kubectl spells it, such as "poddisruptionbudgets.policy".
func (d *derivation) allow(namespace, resource string, verbs ...string) {
	d.grants.add(namespace, schema.ParseGroupResource(resource), "", verbs...)
}

// watching adds what an operator takes to follow what it reads.
func (d *derivation) watching(verbs ...string) []string {
	if d.Operator {
		return append(verbs, "list", "watch")
	}
	return verbs
}

func keepRecord(d *derivation, r *footprint) {
	d.allow(r.Spec.Namespace, "secrets", d.watching("get", "list", "create", "update", "patch", "delete")...)
}

func identifyCluster(d *derivation, r *footprint) {
	if saved := r.Spec.In.Saved; saved != nil && saved.ClusterID != "" {
		d.grants.add(everywhere, schema.GroupResource{Resource: "namespaces"}, metav1.NamespaceSystem, "get")
	}
}

func readValues(d *derivation, r *footprint) {
	for _, from := range r.Spec.ValuesFrom {
		d.grants.add(r.Spec.Namespace, conventional(schema.GroupVersionKind{Kind: from.Kind}), from.Name, d.watching("get")...)
	}
}

func createNamespace(d *derivation, r *footprint) {
	if r.Spec.CreateNamespace {
		d.grants.add(everywhere, schema.GroupResource{Resource: "namespaces"}, r.Spec.Namespace, "create", "patch")
	}
}

func detectShape(d *derivation, r *footprint) {
	if r.Needs() == topology.NeedNothing || r.Spec.Pinned() {
		return
	}
	d.allow(everywhere, "nodes", d.watching("list")...)
	for _, kind := range topology.OpenShiftKinds() {
		d.grants.add(everywhere, conventional(kind), "cluster", d.watching("get")...)
	}
}

// probeSupport cannot be narrower: RBAC does not know a dry run from a write.
func probeSupport(d *derivation, r *footprint) {
	if r.Needs() == topology.NeedSupport {
		d.allow(r.Spec.Namespace, "services", "create")
		d.allow(r.Spec.Namespace, "poddisruptionbudgets.policy", "create")
	}
	if !d.Essential {
		for _, kind := range topology.ProbedKinds(r.AskedFields()) {
			d.grants.add(r.Spec.Namespace, conventional(kind), "", "create")
		}
	}
}

func lookUp(d *derivation, r *footprint) {
	for _, id := range r.lookups {
		kind := d.kinds.of(id)
		if !kind.namespaced {
			id.Namespace = everywhere
		}
		if id.Name == "" {
			d.grants.add(id.Namespace, kind.GroupResource, "", "list")
		} else if id.Namespace != "" || !kind.namespaced {
			d.grants.add(id.Namespace, kind.GroupResource, id.Name, "get")
		}
	}
}

func reportStatus(d *derivation, _ *footprint) {
	if d.Operator && d.ClusterOperator != "" {
		resource := conventional(topology.OpenShiftKind("ClusterOperator"))
		d.grants.add(everywhere, resource, d.ClusterOperator, d.watching("get", "create", "patch")...)
		resource.Resource += "/status"
		d.grants.add(everywhere, resource, d.ClusterOperator, "update")
	}
}

// pruneInstalled keeps the rights to delete what a release has now, in the same change that takes it out of the chart.
func pruneInstalled(d *derivation, r *footprint) error {
	if d.Installed == nil {
		return nil
	}
	inventory, err := d.Installed(r.Spec)
	for _, entry := range inventory {
		if entry.Role == apply.Borrowed {
			continue
		}
		object := manifest.New(map[string]any{})
		object.SetGroupVersionKind(entry.GroupKind().WithVersion(entry.Version))
		object.SetNamespace(entry.Namespace)
		object.SetName(entry.Name)
		err = errors.Join(err, writeObject(d, d.place(r, object)), guardOwnedData(d, d.place(r, object)))
	}
	return err
}

// placed is a rendered object, with where it goes.
type placed struct {
	*manifest.Object
	kind

	release   *footprint
	namespace string
}

func (d *derivation) place(release *footprint, object *manifest.Object) placed {
	p := placed{Object: object, kind: d.kinds.of(object.ID()), release: release}
	if p.namespaced {
		p.namespace = cmp.Or(object.GetNamespace(), release.Spec.Namespace)
	}
	return p
}

func (p placed) is(group string, names ...string) bool {
	return p.Group == group && slices.Contains(names, p.GetKind())
}

// writeObject names each object that has no namespace to bound the right. Server-side apply shows the
// name to RBAC even as it creates. A hook's name may change with every run.
func writeObject(d *derivation, p placed) error {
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
	// A replacement is first tried with a dry-run POST, which shows RBAC no name.
	if p.is(rbacv1.GroupName, "ClusterRoleBinding") || recreate && (!holdsData || allowDelete) {
		d.grants.add(p.namespace, p.GroupResource, "", "create")
	}
	return nil
}

// holdWhatRolesGrant meets Kubernetes' rule that one may only grant what one has. The other way, the verb
// escalate, allows granting anything at all, and is kept for an aggregated role, which nothing less can write.
func holdWhatRolesGrant(d *derivation, p placed) error {
	if !p.is(rbacv1.GroupName, "Role", "ClusterRole") {
		return nil
	}
	role, err := manifest.As[rbacv1.ClusterRole](p.Object)
	if role.AggregationRule != nil {
		d.grants.add(everywhere, p.GroupResource, p.GetName(), "escalate")
		return err
	}
	for _, rule := range role.Rules {
		d.grants.addRule(p.namespace, rule)
	}
	return err
}

func bindRoles(d *derivation, p placed) error {
	if p.is(rbacv1.GroupName, "RoleBinding", "ClusterRoleBinding") {
		role := schema.GroupVersionKind{Group: rbacv1.GroupName, Kind: p.Text("roleRef", "kind")}
		if name := p.Text("roleRef", "name"); name != "" {
			d.grants.add(p.namespace, conventional(role), name, "bind")
		}
	}
	return nil
}

// guardDefinitions lets an upgrade see whether a field that leaves a schema is in use.
func guardDefinitions(d *derivation, p placed) error {
	if p.ID().GroupKind() == kinds.CRD {
		resource := resourceDefinedBy(p.Object)
		d.grants.add(everywhere, resource, "", "list")
	}
	return nil
}

// readDefinition lets a first install check a custom resource against its CRD.
func readDefinition(d *derivation, p placed) error {
	if !d.Essential && !kinds.BuiltIn(p.ID().GroupKind()) && d.isClusterWide(p.release) {
		d.grants.add(everywhere, conventional(kinds.CRD.WithVersion("")), schema.GroupResource{Group: p.Group, Resource: p.Resource}.String(), "get")
	}
	return nil
}

// guardOwnedData lets a prune see whether data would go with an object, which any kind can own.
func guardOwnedData(d *derivation, p placed) error {
	d.allow(p.namespace, "persistentvolumeclaims", "list")
	if !kinds.BuiltIn(p.ID().GroupKind()) {
		d.allow(p.namespace, "statefulsets.apps", "get")
	}
	if !p.namespaced {
		for _, resource := range []string{"namespaces", "persistentvolumes", "customresourcedefinitions.apiextensions.k8s.io"} {
			d.allow(everywhere, resource, "list")
		}
	}
	return nil
}

// tendWorkloads finds the autoscalers that own their replicas, and explains their failures.
func tendWorkloads(d *derivation, p placed) error {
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

// checkPods lets an apply try a workload's pod in a dry run, which is no more than the workload's own right allows.
// A Role can grant the reading of its own Namespace.
func checkPods(d *derivation, p placed) error {
	template := podspec.Of(p.Object)
	if d.Essential || template == nil {
		return nil
	}
	d.allow(p.namespace, "pods", "create")
	d.allow(p.namespace, "resourcequotas", "list")
	d.grants.add(p.namespace, schema.GroupResource{Resource: "namespaces"}, p.namespace, "get")
	for _, reference := range podspec.References(&template.Spec, p.namespace) {
		if kind := d.kinds.of(reference.ID); !reference.Optional && (kind.namespaced || d.isClusterWide(p.release)) {
			d.grants.add(reference.Namespace, kind.GroupResource, reference.Name, "get")
		}
	}
	return nil
}

// isClusterWide reports whether a release has any object outside a namespace. One that has none gets no ClusterRole
// for a check that it can do without.
func (d *derivation) isClusterWide(r *footprint) bool {
	return slices.ContainsFunc(r.objects, func(object *manifest.Object) bool { return !d.kinds.of(object.ID()).namespaced })
}

// tendVolumes is for a claim that waits for its first pod, and a StatefulSet whose pods must be relabelled or unstuck.
func tendVolumes(d *derivation, p placed) error {
	if p.is("", "PersistentVolumeClaim") || p.Field("spec", "volumeClaimTemplates") != nil {
		d.allow(everywhere, "storageclasses.storage.k8s.io", "get")
	}
	if p.is("apps", "StatefulSet") {
		d.allow(p.namespace, "pods", "patch", "delete")
		d.allow(p.namespace, "persistentvolumeclaims", "list", "patch")
	}
	return nil
}

func noteTrafficDistribution(d *derivation, p placed) error {
	if p.is("", "Service") && p.Field("spec", "trafficDistribution") != nil {
		d.allow(p.namespace, "events", "create")
	}
	return nil
}

func stepMembership(d *derivation, p placed) error {
	if !p.is("apps", "StatefulSet") || p.Annotation(apply.MembershipAnnotation) == "" {
		return nil
	}
	d.grants.add(p.namespace, schema.GroupResource{Group: "apps", Resource: "statefulsets/scale"}, p.GetName(), "update")
	for ordinal := range etcd.MaxMembers {
		pod, claim := etcd.PodName(p.GetName(), ordinal), etcd.ClaimName(p.GetName(), ordinal)
		d.grants.add(p.namespace, schema.GroupResource{Resource: "pods/eviction"}, pod, "create")
		if !d.Operator { // From a pod, members are dialled directly.
			d.grants.add(p.namespace, schema.GroupResource{Resource: "pods/portforward"}, pod, "get", "create")
		}
		d.grants.add(p.namespace, schema.GroupResource{Resource: "persistentvolumeclaims"}, claim, "get", "delete")
	}
	d.allow(p.namespace, "configmaps", "get", "create", "update", "delete")
	d.allow(p.namespace, "secrets", "get")
	d.allow(p.namespace, "events", "create")
	d.allow(everywhere, "nodes", "get")
	if p.Annotation(etcd.WitnessZoneAnnotation) != "" {
		d.allow(everywhere, "nodes", "list")
	}
	return nil
}
