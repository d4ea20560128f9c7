package rbac

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/manifest"
)

// Admission asks for more rights than the request's own verb, for certain fields. OpenShift does all of this.

// setRouteHost is for a Route that names its host or brings its certificate.
func setRouteHost(d *derivation, p placed) error {
	if !p.is("route.openshift.io", "Route") {
		return nil
	}
	secret := p.Text("spec", "tls", "externalCertificate", "name")
	if secret != "" {
		d.grants.add(p.namespace, schema.GroupResource{Resource: "secrets"}, secret, "get", "list", "watch")
	}
	certified := slices.ContainsFunc([]string{"certificate", "key", "caCertificate", "destinationCACertificate"},
		func(field string) bool { return p.Text("spec", "tls", field) != "" })
	if certified || secret != "" || p.Text("spec", "host") != "" || p.Text("spec", "subdomain") != "" {
		d.allow(p.namespace, "routes/custom-host.route.openshift.io", "create", "update")
	}
	return nil
}

// setEndpointAddresses is for addresses that may lie in the cluster's own networks.
func setEndpointAddresses(d *derivation, p placed) error {
	if p.is("", "Endpoints") && p.Field("subsets") != nil || p.is(discoveryv1.GroupName, "EndpointSlice") && p.Field("endpoints") != nil {
		d.grants.add(p.namespace, schema.GroupResource{Group: p.Group, Resource: p.Resource + "/restricted"}, "", "create")
	}
	return nil
}

// blockOwnerDeletion meets the plugin OwnerReferencesPermissionEnforcement.
func blockOwnerDeletion(d *derivation, p placed) error {
	for _, reference := range p.GetOwnerReferences() {
		if reference.BlockOwnerDeletion == nil || !*reference.BlockOwnerDeletion {
			continue
		}
		owner := d.kinds.of(manifest.ID{Group: schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).Group, Kind: reference.Kind})
		namespace := everywhere
		if owner.namespaced {
			namespace = p.namespace
		}
		d.grants.add(namespace, schema.GroupResource{Group: owner.Group, Resource: owner.Resource + "/finalizers"}, reference.Name, "update")
	}
	return nil
}
