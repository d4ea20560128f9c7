package apply

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// normalizers rewrite a rendered object so that server-side apply does what the chart's author meant. Each modifies a
// copy of the object, depends on nothing else, and is idempotent.
var normalizers = []func(*manifest.Object) error{
	dropServerFields,
	dropNulls,
	checkLabels,
	resolveGenerateName,
	foldStringData,
	dropAggregatedRules,
	dropPlaceholderCABundles,
	dropEmptyTrafficDistribution,
}

func dropServerFields(object *manifest.Object) error {
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if kinds.BuiltIn(object.ID().GroupKind()) {
		delete(object.Object, "status")
	}
	return nil
}

// dropNulls removes the keys that a template left without a value, because an apply would take ownership of them. A
// null may be intended in a custom resource or a CRD's schema, so in those only the metadata is cleaned.
func dropNulls(object *manifest.Object) error {
	if kind := object.ID().GroupKind(); kinds.BuiltIn(kind) && kind != kinds.CRD {
		removeNulls(object.Object, "")
	} else {
		removeNulls(object.Field("metadata"), "metadata")
	}
	return nil
}

func removeNulls(node any, name string) {
	for _, element := range untyped.List(node) {
		removeNulls(element, "")
	}
	children := untyped.Map(node)
	for key, value := range children {
		switch {
		case name == "metadata" && key == "annotations" && untyped.Map(value) != nil && len(untyped.Map(value)) == 0:
			delete(children, key) // Owning the empty map would look like drift as soon as a controller adds an annotation.
		case value != nil:
			removeNulls(value, key)
		case isStringMap(name, key):
			children[key] = "" // This is how the apiserver decodes the null when Helm sends it.
		default:
			delete(children, key)
		}
	}
}

func isStringMap(name, key string) bool {
	switch name {
	case "annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "stringData":
		return true
	case "selector":
		return key != "matchLabels" && key != "matchExpressions"
	}
	return false
}

func checkLabels(object *manifest.Object) error {
	if labels := object.Field("metadata", "labels"); labels != nil && untyped.Map(labels) == nil {
		return errors.New("metadata.labels must be a map")
	}
	return nil
}

// resolveGenerateName turns a generateName, which server-side apply does not support, into a name with a hash of the
// content.
func resolveGenerateName(object *manifest.Object) error {
	if object.GetName() != "" {
		return nil
	}
	if object.GetGenerateName() == "" {
		return errors.New("metadata.name is missing, or is not a string")
	}
	body, err := encodeJSON(object.Object)
	object.SetName(object.GetGenerateName() + fields.Digest(body)[:5])
	return err
}

// foldStringData moves a Secret's stringData into data. The apiserver does this too, but only after it has recorded the
// field's owner. A key sent as stringData could therefore never be removed, and its drift would go unnoticed.
func foldStringData(object *manifest.Object) error {
	if object.ID().GroupKind() != kindSecret {
		return nil
	}
	for key, value := range untyped.Map(object.Field("stringData")) {
		text, isText := value.(string)
		if !isText {
			return fmt.Errorf("stringData.%s must be a string: quote it", key)
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		if err := unstructured.SetNestedField(object.Object, encoded, "data", key); err != nil {
			return errors.New("data must be a map")
		}
	}
	if untyped.Map(object.Field("stringData")) != nil {
		delete(object.Object, "stringData")
	}
	return nil
}

// dropAggregatedRules removes the rules of an aggregated ClusterRole, because a controller fills them in.
func dropAggregatedRules(object *manifest.Object) error {
	if object.ID().GroupKind() == kindClusterRole && object.Field("aggregationRule") != nil {
		delete(object.Object, "rules")
	}
	return nil
}

// dropPlaceholderCABundles removes each caBundle that holds no certificate, because an injector will fill it in.
func dropPlaceholderCABundles(object *manifest.Object) error {
	var configs []any
	switch kind := object.ID().GroupKind(); {
	case kind == kindAPIService:
		configs = append(configs, object.Field("spec"))
	case kind == kinds.CRD:
		configs = append(configs, object.Field("spec", "conversion", "webhook", "clientConfig"))
	case kind.Group == groupAdmission:
		for _, webhook := range untyped.List(object.Field("webhooks")) {
			configs = append(configs, untyped.Map(webhook)["clientConfig"])
		}
	}
	for _, config := range configs {
		encoded, _ := untyped.Map(config)["caBundle"].(string)
		if bundle, _ := base64.StdEncoding.DecodeString(encoded); !strings.Contains(string(bundle), "-----BEGIN") {
			delete(untyped.Map(config), "caBundle")
		}
	}
	return nil
}
