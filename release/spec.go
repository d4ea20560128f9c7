package release

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/render/remote"
)

const (
	// ClusterTopology is the [Spec.Topology] that detects the facts.
	ClusterTopology = "cluster"
	// DefaultTimeout is how long an apply may take unless [Spec.Timeout] says otherwise.
	DefaultTimeout = 5 * time.Minute

	// maxNameLength is Helm's limit, which charts rely on when they add a suffix to the name.
	maxNameLength = 53
)

// Spec describes the release that a user wants. It is one entry of a release file, or one command line.
type Spec struct {
	Name            string `json:"name"`
	Namespace       string `json:"namespace,omitempty"`
	CreateNamespace bool   `json:"createNamespace,omitempty"`
	// Labels are for a [Selection] to pick releases by. They are not put on objects.
	Labels Labels `json:"labels,omitempty"`
	// Needs names the release's dependencies, which are applied first, as NAME or NAMESPACE/NAME.
	Needs []string `json:"needs,omitempty"`

	// These say where the chart is, as in [render.Source]. Credentials cannot be set in a release file.
	Chart                 string `json:"chart"`
	Repo                  string `json:"repo,omitempty"`
	Version               string `json:"version,omitempty"`
	CAFile                string `json:"caFile,omitempty"`
	CertFile              string `json:"certFile,omitempty"`
	KeyFile               string `json:"keyFile,omitempty"`
	InsecureSkipTLSVerify bool   `json:"insecureSkipTLSVerify,omitempty"`
	PlainHTTP             bool   `json:"plainHTTP,omitempty"`
	Username              string `json:"-"`
	Password              string `json:"-"`

	// Digest is the lock's pin for the chart. Dependencies are its pins for the subcharts that a local chart has to
	// fetch.
	Digest       string       `json:"-"`
	Dependencies *remote.Pins `json:"-"`
	// Bundle is set if the release comes from a bundle.
	Bundle *render.Bundle `json:"-"`

	// Helm is the version of Helm whose rules render the chart. If it is zero, it is that of the release's last
	// revision, or of the Helm release that is adopted, or else 3.
	Helm render.Helm `json:"helm,omitempty"`

	// These give the values, as in [render.ValueSources].
	Values     []Layer  `json:"values,omitempty"`
	Set        []string `json:"set,omitempty"`
	SetString  []string `json:"setString,omitempty"`
	SetJSON    []string `json:"setJSON,omitempty"`
	SetFile    []string `json:"setFile,omitempty"`
	SetLiteral []string `json:"setLiteral,omitempty"`
	// ValuesFrom names Secrets and ConfigMaps that hold more values.
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`
	// In is the environment that [File.In] has put the release in.
	In Environment `json:"-"`
	// Redact replaces encrypted values with placeholders, so that no key is needed. It is for renders that are never
	// applied.
	Redact bool `json:"-"`
	// SkipSchemaValidation ignores every values.schema.json.
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`

	// Topology is a profile, a file of facts or [ClusterTopology]. When it is empty, the facts are
	// detected wherever there is a cluster.
	Topology string `json:"topology,omitempty"`
	// KubeVersion and APIVersions stand in for a cluster's when there is none.
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`

	// These change what the templates printed, in this order.
	PostRenderer     string         `json:"postRenderer,omitempty"`
	PostRendererArgs []string       `json:"postRendererArgs,omitempty"`
	Patches          []render.Patch `json:"patches,omitempty"`
	// Substitute lists the ${NAMES} to replace from the environment, as NAME or NAME=default.
	Substitute []string   `json:"substitute,omitempty"`
	Fit        []fit.Rule `json:"fit,omitempty"`

	// Waive exempts objects from the rules of `topoform check`.
	Waive []Waiver `json:"waive,omitempty"`

	Ignore      []apply.Ignore   `json:"ignore,omitempty"`
	NoHooks     bool             `json:"noHooks,omitempty"`
	SkipCRDs    bool             `json:"skipCRDs,omitempty"`
	Adopt       bool             `json:"adopt,omitempty"`
	AllowDelete manifest.Targets `json:"allowDelete,omitempty"`
	Recreate    manifest.Targets `json:"recreate,omitempty"`
	// Regenerate cannot be set in a release file, which would then generate new passwords on every apply.
	Regenerate manifest.Targets `json:"-"`
	Wait       *bool            `json:"wait,omitempty"`
	Timeout    time.Duration    `json:"timeout,omitempty"`
	Atomic     bool             `json:"atomic,omitempty"`
	// Test runs the chart's tests once the release is healthy.
	Test bool `json:"test,omitempty"`

	// HealthCheckExprs say when the objects of a kind are healthy, in place of topoform's own rules.
	HealthCheckExprs []apply.HealthCheck `json:"healthCheckExprs,omitempty"`
	// NoWait lists the objects that are applied but not awaited.
	NoWait manifest.Targets `json:"noWait,omitempty"`

	// Backup is used only by the operator.
	Backup *Backup `json:"backup,omitempty"`
}

// Is reports whether other is a spec of the same release.
func (s Spec) Is(other Spec) bool {
	return s.Name == other.Name && s.Namespace == other.Namespace
}

// Pinned reports whether the facts are those of a profile or a file, even on a cluster.
func (s Spec) Pinned() bool {
	return s.Topology != "" && s.Topology != ClusterTopology
}

// Waits reports whether an apply waits until the release is healthy. Atomic implies it, as in Helm, and so does Test.
func (s Spec) Waits() bool {
	return s.Wait == nil || *s.Wait || s.Atomic || s.Test
}

// asksToWait reports whether the user has set Wait explicitly.
func (s Spec) asksToWait() bool {
	return s.Wait != nil && *s.Wait
}

// Readiness returns the release's own health checks, and the objects that it does not wait for.
func (s Spec) Readiness() apply.Readiness {
	return apply.Readiness{Checks: s.HealthCheckExprs, NoWait: s.NoWait}
}

// maxHookDelay bounds how long post hooks wait for the release to become healthy, since its pods may be waiting for
// them.
const maxHookDelay = time.Minute

// execution returns the options for executing a plan. Post hooks wait without limit for a healthy release, as with
// Helm's --wait, only if the user has asked to wait.
func (s Spec) execution() apply.Execution {
	execution := apply.Execution{Wait: s.Waits()}
	if !s.asksToWait() {
		execution.HookPatience = min(s.Deadline()/3, maxHookDelay)
	}
	return execution
}

// Deadline returns how long an apply may take.
func (s Spec) Deadline() time.Duration {
	return cmp.Or(s.Timeout, DefaultTimeout)
}

// Validate reports what is wrong with s, without reading any file.
func (s Spec) Validate() error {
	switch {
	case s.Name == "":
		return errors.New("a release needs a name")
	case len(s.Name) > maxNameLength || validation.IsDNS1123Subdomain(s.Name) != nil:
		return fmt.Errorf("%q is not a release name: use up to %d lower-case letters, digits, dots and dashes", s.Name, maxNameLength)
	case s.Namespace != "" && validation.IsDNS1123Label(s.Namespace) != nil:
		return fmt.Errorf("%q is not a namespace: use up to 63 lower-case letters, digits and dashes", s.Namespace)
	case s.Chart == "":
		return fmt.Errorf("release %s needs a chart: a directory, a .tgz, a URL, repo/name, oci://... or builtin:NAME", s.Name)
	case s.Timeout < 0:
		return fmt.Errorf("the timeout of release %s is negative", s.Name)
	}

	targets := slices.Concat(s.AllowDelete, s.Recreate, s.Regenerate, s.NoWait)
	errs := []error{s.Labels.Validate(), s.Helm.Validate(), apply.ValidateHealthChecks(s.HealthCheckExprs), s.Backup.validate(s.Chart)}
	for _, patch := range s.Patches {
		targets = append(targets, patch.Target)
	}
	for _, ignore := range s.Ignore {
		errs = append(errs, ignore.Validate())
	}
	for _, target := range targets {
		errs = append(errs, target.Validate())
	}
	for _, rule := range s.Fit {
		errs = append(errs, rule.Validate())
	}
	return errors.Join(errs...)
}

// Waiver exempts objects from checks. Its field Target names the objects, as Kind/name with wildcards, and Rules lists
// the rules or effects that they are exempt from.
type Waiver = check.Waiver

// Layer is one item of a release's values: either the path of a values file, or a map.
type Layer render.Layer

// SetPlace records where in a release file the layer is written.
func (l *Layer) SetPlace(filename string, node *yaml.Node) { l.Origin, l.Node = filename, node }

// UnmarshalJSON reads a path or a map.
func (l *Layer) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &l.File); err == nil && l.File != "" {
		return nil
	}
	if err := json.Unmarshal(data, &l.Inline); err == nil {
		return nil
	}
	return errors.New("give the path of a values file, or a map of values")
}

// MarshalJSON writes what UnmarshalJSON reads.
func (l Layer) MarshalJSON() ([]byte, error) {
	if l.File != "" {
		return json.Marshal(l.File)
	}
	return json.Marshal(l.Inline)
}
