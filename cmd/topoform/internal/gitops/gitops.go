// Package gitops turns releases into manifests that can be committed, for Argo CD or Flux to sync.
//
// Those tools apply files as they stand, in no namespace and with no record. So what topoform would settle as it
// applies is settled here, and what only its record could keep is refused.
package gitops

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// Path returns where the manifests of a release go.
func Path(spec release.Spec) string {
	return path.Join(spec.Namespace, spec.Name+".yaml")
}

// namespacePath cannot be a release's, as no name starts with an underscore.
func namespacePath(name string) string {
	return path.Join(name, "_namespace.yaml")
}

// File is the manifests of one release, or a namespace.
type File struct {
	// Path has forward slashes.
	Path    string
	Objects []*manifest.Object
}

// Files returns the manifests of one environment's releases. The error tells of every release that cannot be synced.
func Files(releases []Release) ([]File, error) {
	var (
		files    []File
		problems []error
	)
	clusterWide, written := clusterWideKinds(releases), map[manifest.ID]writtenBy{}
	for _, r := range releases {
		problems = append(problems, r.refuse())
		file := File{Path: Path(r.spec)}
		for _, object := range r.synced(clusterWide) {
			// Flux refuses a folder that has an object twice.
			first, repeated := written[object.ID()]
			switch {
			case !repeated || object.IsHook():
				file.Objects = append(file.Objects, object)
			case !reflect.DeepEqual(first.object.Object, object.Object):
				problems = append(problems, fmt.Errorf("%s is rendered by both %s and %s, with different content; leave it to one", object.ID(), first.release, r.spec.Name))
			}
			if !repeated && !object.IsHook() {
				written[object.ID()] = writtenBy{r.spec.Name, object}
			}
		}
		files = append(files, file)
	}
	for _, namespace := range missingNamespaces(releases, written) {
		files = slices.Insert(files, 0, File{Path: namespacePath(namespace.GetName()), Objects: []*manifest.Object{namespace}})
	}
	return files, errors.Join(problems...)
}

type writtenBy struct {
	release string
	object  *manifest.Object
}

// kept leaves out the hooks that a sync must not create: Flux would run a test or a clean-up at once.
func (r Release) kept(objects []*manifest.Object) []*manifest.Object {
	atSync := []manifest.HookEvent{manifest.PreInstall, manifest.PostInstall, manifest.PreUpgrade, manifest.PostUpgrade}
	return slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool {
		return object.IsHook() && (r.spec.NoHooks || !slices.ContainsFunc(atSync, object.RunsAt))
	})
}

// synced returns copies of the objects in their namespaces. Of one that is rendered twice the last counts, as in Helm.
func (r Release) synced(clusterWide sets.Set[schema.GroupKind]) []*manifest.Object {
	var objects []*manifest.Object
	position := map[manifest.ID]int{}
	for _, rendered := range r.kept(r.objects) {
		object, kind := rendered.Clone(), rendered.ID().GroupKind()
		if kinds.ClusterScoped(kind) || clusterWide.Has(kind) {
			object.SetNamespace("")
		} else if object.GetNamespace() == "" {
			object.SetNamespace(r.spec.Namespace)
		}
		if kinds.HoldsData(kind) && !r.spec.AllowDelete.Matches(object.ID()) || kinds.AsksToBeKept(object) {
			protect(object)
		}
		switch i, repeated := position[object.ID()]; {
		case object.IsHook():
			objects = append(objects, object)
		case repeated:
			objects[i] = object
		default:
			position[object.ID()], objects = len(objects), append(objects, object)
		}
	}
	return objects
}

// protect asks both tools not to prune an object, as topoform would not. What the chart says of that stays.
func protect(object *manifest.Object) {
	const argoOptions, fluxPrune = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune"
	set := func(key, value string) {
		if object.Field("metadata", "annotations") == nil { // A template may have left it null.
			unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
		}
		_ = unstructured.SetNestedField(object.Object, value, "metadata", "annotations", key) // The apiserver refuses such metadata.
	}
	if options := object.Annotation(argoOptions); !strings.Contains(options, "Prune=") {
		set(argoOptions, strings.TrimPrefix(options+",Prune=false", ","))
	}
	if object.Annotation(fluxPrune) == "" {
		set(fluxPrune, "disabled")
	}
}

func clusterWideKinds(releases []Release) sets.Set[schema.GroupKind] {
	clusterWide := sets.New[schema.GroupKind]()
	for _, r := range releases {
		for _, object := range r.objects {
			if object.ID().GroupKind() == kinds.CRD && object.Text("spec", "scope") == "Cluster" {
				clusterWide.Insert(kinds.DefinedBy(object))
			}
		}
	}
	return clusterWide
}

// missingNamespaces returns those that createNamespace asks for, and that no release renders.
func missingNamespaces(releases []Release, written map[manifest.ID]writtenBy) []*manifest.Object {
	names := sets.New[string]()
	for _, r := range releases {
		if _, rendered := written[manifest.ID{Kind: "Namespace", Name: r.spec.Namespace}]; r.spec.CreateNamespace && !rendered {
			names.Insert(r.spec.Namespace)
		}
	}
	var namespaces []*manifest.Object
	for _, name := range sets.List(names) {
		namespace := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}})
		protect(namespace)
		namespaces = append(namespaces, namespace)
	}
	return namespaces
}
