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

// electionSwitch matches a flag, a variable or a key that turns leader election on or off, and its value if it has
// one. Settings such as --leader-election-namespace are there whether it is on or not, and do not match.
var electionSwitch = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)([\w.-]*leader[-_.]?elect(?:ion)?(?:[-_.]?(?:enabled?|disabled?))?)["']?` +
		`(?:[ \t]*[:=]?[\s{]*(?:"?enabled?"?:\s*)?["']?(true|false|0|off|no)\b|[ \t]|$)`)
})

// Elects reports whether a flag, a variable or a ConfigMap tells a workload's pods to elect a leader.
func (r Release) Elects(w *workload.Workload) bool {
	_, on := r.subject(w).election()
	return on
}

// election returns the switch by which the pods are told whether to elect a leader, and its position.
func (s *subject) election() (name string, on bool) {
	for _, text := range s.settings() {
		for _, match := range electionSwitch().FindAllStringSubmatch(text, -1) {
			name, value := match[1], strings.ToLower(match[2])
			if value == "" && !strings.HasPrefix(name, "-") { // Only a flag is on by being there.
				continue
			}
			lower := strings.ToLower(name)
			negated := strings.Contains(lower, "disable") || strings.HasPrefix(strings.TrimLeft(lower, "-"), "no-")
			return name, (value == "" || value == "true") != negated
		}
	}
	return "", false
}

func (s *subject) electionIsOn() string {
	if name, on := s.election(); on {
		return "it elects a leader (" + name + ")"
	}
	return ""
}

func (s *subject) electionIsOff() string {
	if name, on := s.election(); name != "" && !on {
		return "its leader election is off (" + name + ")"
	}
	return ""
}

// takesLease says nothing of an account that several workloads share, since the right may be another's.
func (s *subject) takesLease() string {
	if s.rights.lease == "" || s.sharesAccount() {
		return ""
	}
	return "it elects a leader (" + s.rights.lease + " lets it hold a Lease)"
}

// settings returns what the containers are configured by, in the order in which programs rank it: arguments,
// variables, files. Secrets are not read, as a verdict is printed.
func (s *subject) settings() []string {
	var arguments, variables, files []string
	for _, container := range s.pod.Containers {
		arguments = append(arguments, strings.Join(slices.Concat(container.Command, container.Args), "\n"))
		for _, variable := range container.Env {
			variables = append(variables, variable.Name+"="+s.valueOf(variable))
		}
	}
	for _, reference := range podspec.References(&s.pod, s.Namespace) {
		if reference.Kind != "ConfigMap" {
			continue
		}
		for key, value := range s.configMap(reference.Name) {
			if reference.Reads(key) {
				files = append(files, key+"="+withoutComments(value))
			}
		}
	}
	slices.Sort(files)
	return slices.Concat(arguments, variables, files)
}

func (s *subject) valueOf(variable corev1.EnvVar) string {
	if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
		return s.configMap(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
	}
	return variable.Value
}

func (s *subject) configMap(name string) map[string]string {
	i := slices.IndexFunc(s.Objects, func(o *manifest.Object) bool {
		return o.GetKind() == "ConfigMap" && o.GetName() == name && s.isBeside(o)
	})
	if i < 0 {
		return nil
	}
	return podspec.Data(s.Objects[i])
}

func withoutComments(text string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "#")
	}), "\n")
}
