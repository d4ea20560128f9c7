package engine

import (
	"fmt"
	"strings"
	"text/template"
)

// helm4TypeNames gives the types that templates see the names that they have in Helm 4.
var helm4TypeNames = strings.NewReplacer(
	"chartutil.", "common.",
	"engine.capabilities4", "common.Capabilities",
	"engine.kubeVersion4", "common.KubeVersion",
	"engine.helmVersion4", "version.BuildInfo",
)

// helm4TypeFunctions are Sprig's functions that go by the name of a type.
func helm4TypeFunctions() template.FuncMap {
	typeOf := func(value any) string { return helm4TypeNames.Replace(fmt.Sprintf("%T", value)) }
	return template.FuncMap{
		"typeOf":     typeOf,
		"typeIs":     func(name string, value any) bool { return typeOf(value) == name },
		"typeIsLike": func(name string, value any) bool { return typeOf(value) == name || typeOf(value) == "*"+name },
	}
}
