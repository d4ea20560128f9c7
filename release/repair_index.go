package release

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// revisionIndex holds a revision's objects, indexed for repairs. They stay encoded, which takes a tenth of the memory.
type revisionIndex struct {
	// number and digest identify the revision.
	number int
	digest string

	documents map[manifest.ID]apply.Document
	// autoscalers is keyed by the namespace and name of the target. definitions maps a kind to its CRD.
	autoscalers map[manifest.ID][]manifest.ID
	definitions map[schema.GroupKind]manifest.ID
}

func newRevisionIndex(revision Revision, stored storedRevision) (revisionIndex, error) {
	b := revisionIndex{
		number: revision.Number, digest: revision.Digest, documents: map[manifest.ID]apply.Document{},
		autoscalers: map[manifest.ID][]manifest.ID{}, definitions: map[schema.GroupKind]manifest.ID{},
	}
	for i, object := range slices.Concat(stored.crds, stored.objects) {
		id, fromCRDs := object.ID(), i < len(stored.crds)
		if object.IsHook() && !fromCRDs {
			continue
		}
		encoded, err := json.Marshal(object.Object)
		if err != nil {
			return revisionIndex{}, err
		}
		b.documents[id] = apply.Document{Source: object.Source, CRD: fromCRDs, Object: encoded}
		if name := object.Text("spec", "scaleTargetRef", "name"); name != "" {
			target := manifest.ID{Namespace: id.Namespace, Name: name}
			b.autoscalers[target] = append(b.autoscalers[target], id)
		}
		if id.GroupKind() == kinds.CRD {
			b.definitions[kinds.DefinedBy(object)] = id
		}
	}
	return b, nil
}

func (b revisionIndex) isOf(revision Revision) bool {
	return b.number == revision.Number && b.digest == revision.Digest
}

// autoscalersOf lists the revision's autoscalers that may control the replicas of an object.
func (b revisionIndex) autoscalersOf(id manifest.ID) []manifest.ID {
	return b.autoscalers[manifest.ID{Namespace: id.Namespace, Name: id.Name}]
}

// prerequisitesOf lists the Namespace and the CRD that an object needs, if they are part of the revision.
func (b revisionIndex) prerequisitesOf(id manifest.ID) []manifest.ID {
	return slices.DeleteFunc([]manifest.ID{{Kind: "Namespace", Name: id.Namespace}, b.definitions[id.GroupKind()]}, func(id manifest.ID) bool {
		return b.documents[id].Object == nil
	})
}
