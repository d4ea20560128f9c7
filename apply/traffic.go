package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/internal/fieldsupport"
	"github.com/topoform/topoform/manifest"
)

// trafficDistribution only makes a Service's routing better, so a release does not fail for want of it.

// The reasons of the Warning Event on a Service that is applied without its trafficDistribution.
const (
	TrafficDistributionRejected     = "TrafficDistributionRejected"
	TrafficDistributionNotPersisted = "TrafficDistributionNotPersisted"
)

const trafficBackOff = time.Hour

// Withheld is a value that is not sent until a time, or until the apiserver's version changes.
type Withheld struct {
	Value  string    `json:"value"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	Server string    `json:"server"`
}

func (w *Withheld) due(now time.Time, server string) bool {
	return w != nil && (!now.Before(w.Until) || server != w.Server)
}

func trafficDistribution(object *manifest.Object) string {
	if object.ID().GroupKind() != kindService {
		return ""
	}
	return object.Text("spec", "trafficDistribution")
}

func dropEmptyTrafficDistribution(it *item) error {
	if it.ID().GroupKind() == kindService && it.Field("spec", "trafficDistribution") == "" {
		unstructured.RemoveNestedField(it.Object.Object, "spec", "trafficDistribution")
	}
	return nil
}

// withholdTrafficDistribution keeps to the back-off for as long as the chart asks for the same value.
func withholdTrafficDistribution(p *planner, s *step) {
	if withheld := s.was.Withheld; withheld != nil && withheld.Value == trafficDistribution(s.object) &&
		!withheld.due(p.Now, p.API.Version) {
		s.withhold(withheld)
	}
}

func (s *step) withhold(withheld *Withheld) {
	unstructured.RemoveNestedField(s.edit().Object, "spec", "trafficDistribution")
	s.next.Withheld = withheld
}

func retryWithoutTrafficDistribution(p *planner, s *step, answer []byte, err error) bool {
	value := trafficDistribution(s.object)
	if value == "" {
		return false
	}
	var stored corev1.Service
	var reason, verb string
	switch {
	case fieldsupport.Refused(err, "spec.trafficDistribution"):
		reason, verb = TrafficDistributionRejected, "refuses"
	case err == nil && json.Unmarshal(answer, &stored) == nil && stored.Spec.TrafficDistribution == nil:
		reason, verb = TrafficDistributionNotPersisted, "drops"
	default:
		return false
	}
	until := p.Now.Add(trafficBackOff).UTC().Truncate(time.Second)
	s.withhold(&Withheld{Value: value, Reason: reason, Until: until, Server: p.API.Version})
	s.refusal = fmt.Sprintf("the apiserver (%s) %s trafficDistribution %q: applied without it, to be tried again in an hour",
		p.API.Version, verb, value)
	s.warn("%s", s.refusal)
	return true
}

// recordRefusal leaves a Warning Event on the Service. Failing to is no reason to fail the release.
func (a *Applier) recordRefusal(ctx context.Context, s *step) {
	now := metav1.Now()
	_, err := a.Cluster.Typed.CoreV1().Events(s.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: s.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, UID: s.next.UID,
		},
		Type: corev1.EventTypeWarning, Reason: s.next.Withheld.Reason, Message: a.Masker().Text(s.refusal),
		Source: corev1.EventSource{Component: "topoform"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{FieldManager: a.manager()})
	if err != nil {
		a.relay(warning(s.ID, "recording an Event: %v", err))
	}
}
