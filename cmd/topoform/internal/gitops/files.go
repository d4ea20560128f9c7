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
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// releasePath returns the path of a release's file within the directory of its environment.
func releasePath(spec release.Spec) string {
	return path.Join(spec.Namespace, spec.Name+".yaml")
}

// namespacePath returns the path of the file that creates a namespace. No release can have that path, because no
// release's name starts with an underscore.
func namespacePath(name string) string {
	return path.Join(name, "_namespace.yaml")
}

// File holds the manifests of one release, or one Namespace.
type File struct {
	// Path is relative to the directory of the environment, and has forward slashes.
	Path string
	Text string
	// namespaces are the names of the Namespace objects that a release renders itself.
	namespaces []string
}

func newFile(path string, objects ...*manifest.Object) (File, error) {
	var text strings.Builder
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return File{}, fmt.Errorf("%s: %w", object.ID(), err)
		}
		fmt.Fprintf(&text, "---\n%s", document)
	}
	return File{Path: path, Text: text.String()}, nil
}

// Files returns the files for the releases of one environment. otherCRDs are those of the environment's other releases.
// The error covers every release that cannot be synced.
func Files(releases []Release, otherCRDs []*manifest.Object) ([]File, error) {
	var (
		files    []File
		problems []error
	)
	clusterScoped := clusterScopedKinds(slices.Concat(otherCRDs, allObjects(releases)))
	owners := objectOwners{}
	for _, r := range releases {
		objects, conflicts := owners.claim(r.spec.Name, r.objectsToSync(clusterScoped))
		file, err := newFile(releasePath(r.spec), objects...)
		file.namespaces = namespacesAmong(objects)
		files = append(files, file)
		problems = append(problems, r.checkCommittable(), conflicts, err)
	}
	for _, name := range missingNamespaces(releases, files) {
		namespace := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}})
		protectFromPruning(namespace)
		file, err := newFile(namespacePath(name), namespace)
		files = slices.Insert(files, 0, file)
		problems = append(problems, err)
	}
	return files, errors.Join(problems...)
}

// objectOwners remembers which release's file holds each object, because Flux refuses a directory that has an object twice.
type objectOwners map[manifest.ID]ownedObject

type ownedObject struct {
	release string
	object  *manifest.Object
}

// claim assigns objects to a release, and returns those that no earlier release has. Hooks are always returned. It is an
// error if an earlier release has one of the objects with different content.
func (owners objectOwners) claim(release string, objects []*manifest.Object) ([]*manifest.Object, error) {
	var (
		claimed   []*manifest.Object
		conflicts []error
	)
	for _, object := range objects {
		first, isTaken := owners[object.ID()]
		switch {
		case object.IsHook():
			claimed = append(claimed, object)
		case !isTaken:
			claimed = append(claimed, object)
			owners[object.ID()] = ownedObject{release, object}
		case !reflect.DeepEqual(first.object.Object, object.Object):
			conflicts = append(conflicts, fmt.Errorf("%s is rendered by both %s and %s, with different content; remove it from one of them",
				object.ID(), first.release, release))
		}
	}
	return claimed, errors.Join(conflicts...)
}

// withoutUnsyncedHooks keeps only the hooks of an install or an upgrade. Flux knows no hooks, so it would run a test or
// a pre-delete Job at once.
func (r Release) withoutUnsyncedHooks(objects []*manifest.Object) []*manifest.Object {
	atSync := []manifest.HookEvent{manifest.PreInstall, manifest.PostInstall, manifest.PreUpgrade, manifest.PostUpgrade}
	return slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool {
		return object.IsHook() && (r.spec.NoHooks || !slices.ContainsFunc(atSync, object.RunsAt))
	})
}

// objectsToSync returns copies of the objects, with their namespaces filled in and their data protected. If the chart
// renders an object twice, the last one counts, as in Helm.
func (r Release) objectsToSync(clusterScoped sets.Set[schema.GroupKind]) []*manifest.Object {
	var objects []*manifest.Object
	position := map[manifest.ID]int{}
	for _, rendered := range r.withoutUnsyncedHooks(r.objects) {
		object := rendered.Clone()
		kind := object.ID().GroupKind()
		if kinds.ClusterScoped(kind) || clusterScoped.Has(kind) {
			object.SetNamespace("")
		} else if object.GetNamespace() == "" {
			object.SetNamespace(r.spec.Namespace)
		}
		wouldLoseData := kinds.HoldsData(kind) && !r.spec.AllowDelete.Matches(object.ID())
		if wouldLoseData || kinds.AsksToBeKept(object) {
			protectFromPruning(object)
		}
		i, repeated := position[object.ID()]
		switch {
		case object.IsHook():
			objects = append(objects, object)
		case repeated:
			objects[i] = object
		default:
			position[object.ID()] = len(objects)
			objects = append(objects, object)
		}
	}
	return objects
}

// protectFromPruning adds the annotations that stop Argo CD and Flux from pruning an object. If the chart has set one of
// them already, its setting stays.
func protectFromPruning(object *manifest.Object) {
	const argoOptions, fluxPrune = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune"
	set := func(key, value string) {
		if object.Field("metadata", "annotations") == nil { // A template may have left it null.
			unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
		}
		// This fails only for malformed metadata, which the apiserver would reject anyway.
		_ = unstructured.SetNestedField(object.Object, value, "metadata", "annotations", key)
	}
	if options := object.Annotation(argoOptions); !strings.Contains(options, "Prune=") {
		set(argoOptions, strings.TrimPrefix(options+",Prune=false", ","))
	}
	if object.Annotation(fluxPrune) == "" {
		set(fluxPrune, "disabled")
	}
}

// HasUndefinedKinds reports whether the releases have a custom resource whose CRD is not among their own objects. Only
// then can the CRDs of other releases change their files.
func HasUndefinedKinds(releases []Release) bool {
	objects := allObjects(releases)
	defined := sets.New[schema.GroupKind]()
	for _, object := range objects {
		if object.ID().GroupKind() == kinds.CRD {
			defined.Insert(kinds.DefinedBy(object))
		}
	}
	return slices.ContainsFunc(objects, func(object *manifest.Object) bool {
		kind := object.ID().GroupKind()
		return !kinds.BuiltIn(kind) && !defined.Has(kind)
	})
}

func allObjects(releases []Release) []*manifest.Object {
	var objects []*manifest.Object
	for _, r := range releases {
		objects = append(objects, r.objects...)
	}
	return objects
}

// clusterScopedKinds returns the cluster-scoped kinds that the CRDs among objects define.
func clusterScopedKinds(objects []*manifest.Object) sets.Set[schema.GroupKind] {
	clusterScoped := sets.New[schema.GroupKind]()
	for _, object := range objects {
		if object.ID().GroupKind() == kinds.CRD && object.Text("spec", "scope") == "Cluster" {
			clusterScoped.Insert(kinds.DefinedBy(object))
		}
	}
	return clusterScoped
}

func namespacesAmong(objects []*manifest.Object) []string {
	var names []string
	for _, object := range objects {
		if object.ID() == (manifest.ID{Kind: "Namespace", Name: object.GetName()}) && !object.IsHook() {
			names = append(names, object.GetName())
		}
	}
	return names
}

// missingNamespaces returns the namespaces that need a file of their own.
func missingNamespaces(releases []Release, files []File) []string {
	names := sets.New[string]()
	for _, r := range releases {
		if needsNamespaceFile(r.spec, files) {
			names.Insert(r.spec.Namespace)
		}
	}
	return sets.List(names)
}

// needsNamespaceFile reports whether a release has createNamespace, and no release renders that Namespace itself.
func needsNamespaceFile(spec release.Spec, files []File) bool {
	return spec.CreateNamespace && !slices.ContainsFunc(files, func(file File) bool { return slices.Contains(file.namespaces, spec.Namespace) })
}
