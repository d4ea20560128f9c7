package scaling

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// electionSwitch matches a flag, a variable or a key that turns leader election on or off, and its value if it has one.
// It does not match settings such as --leader-election-namespace, which are present even when election is off.
var electionSwitch = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)([\w.-]*leader[-_.]?elect(?:ion)?(?:[-_.]?(?:enabled?|disabled?))?)["']?` +
		`(?:[ \t]*[:=]?[\s{]*(?:"?enabled?"?:\s*)?["']?(true|false|0|off|no)\b|[ \t]|$)`)
})

// Elects reports whether a flag, a variable or a ConfigMap tells a workload's pods to elect a leader.
func (r Release) Elects(w *workload.Workload) bool {
	_, on := r.evidenceFor(w).election()
	return on
}

// election returns the name of the setting that turns leader election on or off, and whether it is on.
func (e *evidence) election() (name string, on bool) {
	for _, text := range e.settings() {
		for _, match := range electionSwitch().FindAllStringSubmatch(text, -1) {
			name, value := match[1], strings.ToLower(match[2])
			if value == "" && !strings.HasPrefix(name, "-") { // Only a flag is on just by being present.
				continue
			}
			lower := strings.ToLower(name)
			negated := strings.Contains(lower, "disable") || strings.HasPrefix(strings.TrimLeft(lower, "-"), "no-")
			return name, (value == "" || value == "true") != negated
		}
	}
	return "", false
}

func (e *evidence) electionIsOn() string {
	if name, on := e.election(); on {
		return "it elects a leader (" + name + ")"
	}
	return ""
}

func (e *evidence) electionIsOff() string {
	if name, on := e.election(); name != "" && !on {
		return "its leader election is off (" + name + ")"
	}
	return ""
}

// takesLease ignores a ServiceAccount that several workloads share, since the permission may be meant for another of
// them.
func (e *evidence) takesLease() string {
	if e.permissions.lease == "" || e.sharesAccount() {
		return ""
	}
	return "it elects a leader (" + e.permissions.lease + " lets it hold a Lease)"
}

// settings returns the containers' configuration in the usual order of precedence: arguments, variables, files. Secrets
// are not read, because the verdict is printed.
func (e *evidence) settings() []string {
	var arguments, variables, files []string
	for _, container := range e.pod.Containers {
		arguments = append(arguments, strings.Join(slices.Concat(container.Command, container.Args), "\n"))
		for _, variable := range container.Env {
			variables = append(variables, variable.Name+"="+e.valueOf(variable))
		}
	}
	for _, reference := range podspec.References(&e.pod, e.Namespace) {
		if reference.Kind != "ConfigMap" {
			continue
		}
		for key, value := range e.configMap(reference.Name) {
			if reference.Reads(key) {
				files = append(files, key+"="+withoutComments(value))
			}
		}
	}
	slices.Sort(files)
	return slices.Concat(arguments, variables, files)
}

func (e *evidence) valueOf(variable corev1.EnvVar) string {
	if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
		return e.configMap(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
	}
	return variable.Value
}

func (e *evidence) configMap(name string) map[string]string {
	i := slices.IndexFunc(e.Objects, func(o *manifest.Object) bool {
		return o.GetKind() == "ConfigMap" && o.GetName() == name && e.inSameNamespace(o)
	})
	if i < 0 {
		return nil
	}
	return podspec.Data(e.Objects[i])
}

func withoutComments(text string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "#")
	}), "\n")
}
