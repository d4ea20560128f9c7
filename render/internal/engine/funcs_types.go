package engine

import (
	"fmt"
	"strings"
	"text/template"
)

// helm4TypeNames maps the names of our Go types to the names that templates see in Helm 4.
var helm4TypeNames = strings.NewReplacer(
	"chartutil.", "common.",
	"engine.capabilities4", "common.Capabilities",
	"engine.kubeVersion4", "common.KubeVersion",
	"engine.helmVersion4", "version.BuildInfo",
)

// helm4TypeFunctions replace the Sprig functions that expose the name of a type.
func helm4TypeFunctions() template.FuncMap {
	typeOf := func(value any) string { return helm4TypeNames.Replace(fmt.Sprintf("%T", value)) }
	return template.FuncMap{
		"typeOf":     typeOf,
		"typeIs":     func(name string, value any) bool { return typeOf(value) == name },
		"typeIsLike": func(name string, value any) bool { return typeOf(value) == name || typeOf(value) == "*"+name },
	}
}
