package rbac

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/manifest"
)

// Some admission plugins require an extra permission to set certain fields. OpenShift enables all of the plugins below.

// grantRouteHost is for a Route that sets its own host or certificate.
func grantRouteHost(d *derivation, p scopedObject) error {
	if !p.is("route.openshift.io", "Route") {
		return nil
	}
	secret := p.Text("spec", "tls", "externalCertificate", "name")
	if secret != "" {
		d.grants.add(p.namespace, schema.GroupResource{Resource: "secrets"}, secret, "get", "list", "watch")
	}
	hasCertificate := slices.ContainsFunc([]string{"certificate", "key", "caCertificate", "destinationCACertificate"},
		func(field string) bool { return p.Text("spec", "tls", field) != "" })
	if hasCertificate || secret != "" || p.Text("spec", "host") != "" || p.Text("spec", "subdomain") != "" {
		d.allow(p.namespace, "routes/custom-host.route.openshift.io", "create", "update")
	}
	return nil
}

// grantEndpointAddresses is for endpoints, whose addresses may be in the cluster's own networks.
func grantEndpointAddresses(d *derivation, p scopedObject) error {
	if p.is("", "Endpoints") && p.Field("subsets") != nil || p.is(discoveryv1.GroupName, "EndpointSlice") && p.Field("endpoints") != nil {
		d.grants.add(p.namespace, schema.GroupResource{Group: p.Group, Resource: p.Resource + "/restricted"}, "", "create")
	}
	return nil
}

// grantOwnerFinalizers is for blockOwnerDeletion, which the plugin OwnerReferencesPermissionEnforcement checks.
func grantOwnerFinalizers(d *derivation, p scopedObject) error {
	for _, reference := range p.GetOwnerReferences() {
		if reference.BlockOwnerDeletion == nil || !*reference.BlockOwnerDeletion {
			continue
		}
		owner := d.kinds.resolve(manifest.ID{Group: schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).Group, Kind: reference.Kind})
		namespace := clusterWide
		if owner.namespaced {
			namespace = p.namespace
		}
		d.grants.add(namespace, schema.GroupResource{Group: owner.Group, Resource: owner.Resource + "/finalizers"}, reference.Name, "update")
	}
	return nil
}
