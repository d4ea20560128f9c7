package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"

	"github.com/topoform/topoform/internal/base/parallel"
)

// aggregatedDiscovery is an Accept header. Kubernetes 1.27 to 1.29 serve only v2beta1, which has the same shape as v2.
const aggregatedDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"

// Discover reads what the apiserver serves, in two round trips. It waits for one that is still starting.
// Nothing is cached.
func (c *Client) Discover(ctx context.Context) (*API, error) {
	var (
		info        version.Info
		core, named discoveryv2.APIGroupDiscoveryList
	)
	err := c.readWhenStarted(ctx, func(ctx context.Context) error {
		core, named = discoveryv2.APIGroupDiscoveryList{}, discoveryv2.APIGroupDiscoveryList{}
		group, ctx := parallel.WithContext(ctx)
		group.Go(func() error { return c.getJSON(ctx, "/version", "application/json", &info) })
		group.Go(func() error { return c.getJSON(ctx, "/api", aggregatedDiscovery, &core) })
		group.Go(func() error { return c.getJSON(ctx, "/apis", aggregatedDiscovery, &named) })
		return group.Wait()
	})
	if err != nil {
		return nil, fmt.Errorf("reading the API of %s: %w", c.Config.Host, err)
	}
	// An older apiserver answers in another format, which decodes as an empty list. Charts must not be rendered for that.
	if len(core.Items) == 0 || len(named.Items) == 0 {
		return nil, fmt.Errorf("%s (%s) has no aggregated discovery: topoform needs Kubernetes 1.27 or later",
			c.Config.Host, info.GitVersion)
	}

	api := &API{
		Version:     info.GitVersion,
		resources:   map[schema.GroupKind][]Resource{},
		versions:    sets.New[string](),
		unavailable: sets.New[string](),
	}
	for _, group := range append(core.Items, named.Items...) {
		for _, served := range group.Versions {
			api.add(schema.GroupVersion{Group: group.Name, Version: served.Version}, served)
		}
	}
	return api, nil
}

func (a *API) add(gv schema.GroupVersion, served discoveryv2.APIVersionDiscovery) {
	a.versions.Insert(gv.String())
	if served.Freshness == discoveryv2.DiscoveryFreshnessStale {
		a.unavailable.Insert(gv.Group)
		return
	}
	for _, resource := range patchableFirst(served.Resources) {
		for _, subresource := range resource.Subresources {
			if subresource.ResponseKind != nil {
				a.versions.Insert(gv.String() + "/" + subresource.ResponseKind.Kind)
			}
		}
		if resource.ResponseKind == nil || resource.ResponseKind.Kind == "" {
			continue
		}
		kind := schema.GroupKind{Group: gv.Group, Kind: resource.ResponseKind.Kind}
		a.versions.Insert(gv.String() + "/" + kind.Kind)
		a.resources[kind] = append(a.resources[kind], Resource{
			GroupVersionResource: gv.WithResource(resource.Resource),
			Kind:                 kind.Kind,
			Namespaced:           resource.Scope == discoveryv2.ScopeNamespace,
		})
	}
}

// patchableFirst moves the resources that can be read and patched to the front, so that they are preferred among the
// resources of one kind. For example, OpenShift lists processedtemplates, which only supports create, before templates.
func patchableFirst(resources []discoveryv2.APIResourceDiscovery) []discoveryv2.APIResourceDiscovery {
	var patchable, others []discoveryv2.APIResourceDiscovery
	for _, resource := range resources {
		if slices.Contains(resource.Verbs, "get") && slices.Contains(resource.Verbs, "patch") {
			patchable = append(patchable, resource)
		} else {
			others = append(others, resource)
		}
	}
	return append(patchable, others...)
}

func (c *Client) getJSON(ctx context.Context, path, accept string, into any) error {
	result := c.raw.Get().AbsPath(path).SetHeader("Accept", accept).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}
