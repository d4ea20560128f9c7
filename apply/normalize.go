package apply

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/internal/kinds"
)

// normalizers turn what a chart means into what server-side apply needs to be told. They look at
// nothing but the object, and a second pass changes nothing.
var normalizers = []func(*item) error{
	dropServerFields,
	dropNulls,
	checkLabels,
	completeName,
	foldStringData,
	dropRepeatedEnv,
	leaveAggregatedRules,
	leaveInjectedCABundles,
	dropEmptyTrafficDistribution,
}

func dropServerFields(it *item) error {
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(it.Object.Object, "metadata", field)
	}
	if kinds.BuiltIn(it.ID().GroupKind()) {
		delete(it.Object.Object, "status")
	}
	return nil
}

// dropNulls removes the keys that a template left without a value, which an apply would claim. In a
// custom resource or a schema a null may be meant, so there only metadata is cleaned.
func dropNulls(it *item) error {
	if kind := it.ID().GroupKind(); kinds.BuiltIn(kind) && kind != kinds.CRD {
		removeNulls(it.Object.Object, "")
	} else {
		removeNulls(it.Field("metadata"), "metadata")
	}
	return nil
}

func removeNulls(node any, name string) {
	for _, element := range asList(node) {
		removeNulls(element, "")
	}
	fields := asMap(node)
	for key, value := range fields {
		switch {
		case name == "metadata" && key == "annotations" && asMap(value) != nil && len(asMap(value)) == 0:
			delete(fields, key) // Or the first controller to add one would seem to take a field of ours.
		case value != nil:
			removeNulls(value, key)
		case isStringMap(name, key):
			fields[key] = "" // As the apiserver reads it when Helm sends it.
		default:
			delete(fields, key)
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

func checkLabels(it *item) error {
	if labels := it.Field("metadata", "labels"); labels != nil && asMap(labels) == nil {
		return errors.New("metadata.labels must be a map")
	}
	return nil
}

// completeName settles a generateName, which an apply cannot use, on a name that follows the content.
func completeName(it *item) error {
	if it.GetName() != "" {
		return nil
	}
	if it.GetGenerateName() == "" {
		return errors.New("metadata.name is missing, or is not a string")
	}
	body, err := encode(it.Object.Object)
	it.SetName(it.GetGenerateName() + digest(body)[:5])
	return err
}

// foldStringData moves stringData into data. The apiserver does so too, but only after it has noted the
// owner, so that a key could be neither removed nor seen to drift.
func foldStringData(it *item) error {
	if it.ID().GroupKind() != kindSecret {
		return nil
	}
	for key, value := range asMap(it.Field("stringData")) {
		text, isText := value.(string)
		if !isText {
			return fmt.Errorf("stringData.%s must be a string: quote it", key)
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		if err := unstructured.SetNestedField(it.Object.Object, encoded, "data", key); err != nil {
			return errors.New("data must be a map")
		}
	}
	if asMap(it.Field("stringData")) != nil {
		delete(it.Object.Object, "stringData")
	}
	return nil
}

// leaveAggregatedRules leaves the rules of an aggregated ClusterRole to the controller that fills them.
func leaveAggregatedRules(it *item) error {
	if it.ID().GroupKind() == kindClusterRole && it.Field("aggregationRule") != nil {
		delete(it.Object.Object, "rules")
	}
	return nil
}

// leaveInjectedCABundles leaves a caBundle that holds no certificate to the injector that will fill it.
func leaveInjectedCABundles(it *item) error {
	var configs []any
	switch kind := it.ID().GroupKind(); {
	case kind == kindAPIService:
		configs = append(configs, it.Field("spec"))
	case kind == kinds.CRD:
		configs = append(configs, it.Field("spec", "conversion", "webhook", "clientConfig"))
	case kind.Group == groupAdmission:
		for _, webhook := range asList(it.Field("webhooks")) {
			configs = append(configs, asMap(webhook)["clientConfig"])
		}
	}
	for _, config := range configs {
		encoded, _ := asMap(config)["caBundle"].(string)
		if bundle, _ := base64.StdEncoding.DecodeString(encoded); !strings.Contains(string(bundle), "-----BEGIN") {
			delete(asMap(config), "caBundle")
		}
	}
	return nil
}

func asMap(node any) map[string]any {
	fields, _ := node.(map[string]any)
	return fields
}

func asList(node any) []any {
	list, _ := node.([]any)
	return list
}
