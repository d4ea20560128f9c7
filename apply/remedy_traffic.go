package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// A Service's trafficDistribution only optimizes routing. If the apiserver does not support the value, the Service is
// applied without it and the release does not fail.

// The reasons of the Warning Event on a Service that is applied without its trafficDistribution.
const (
	TrafficDistributionRejected     = "TrafficDistributionRejected"
	TrafficDistributionNotPersisted = "TrafficDistributionNotPersisted"
)

const trafficBackOff = time.Hour

// Withheld records a value that the apiserver did not accept. It is not sent again before Until, unless the apiserver's
// version changes.
type Withheld struct {
	Value  string    `json:"value"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	Server string    `json:"server"`
}

func (w *Withheld) isRetryDue(now time.Time, server string) bool {
	return w != nil && (!now.Before(w.Until) || server != w.Server)
}

func trafficDistribution(object *manifest.Object) string {
	if object.ID().GroupKind() != kindService {
		return ""
	}
	return object.Text("spec", "trafficDistribution")
}

func dropEmptyTrafficDistribution(object *manifest.Object) error {
	if object.ID().GroupKind() == kindService && object.Field("spec", "trafficDistribution") == "" {
		unstructured.RemoveNestedField(object.Object, "spec", "trafficDistribution")
	}
	return nil
}

// withBackOff keeps withholding a value while the chart asks for the same value and no retry is due.
func (r request) withBackOff(withheld *Withheld, server string) request {
	if withheld == nil || withheld.Value != trafficDistribution(r.object) || withheld.isRetryDue(r.now, server) {
		return r
	}
	return r.withholdTrafficDistribution(withheld)
}

func (r request) withholdTrafficDistribution(withheld *Withheld) request {
	r.withheld = withheld
	return r.withEdits(fields.Edit{Path: fieldpath.MakePathOrDie("spec", "trafficDistribution")})
}

func retryWithoutTrafficDistribution(r request, got writeResult) (request, bool) {
	value := trafficDistribution(r.object)
	if value == "" {
		return r, false
	}
	var stored corev1.Service
	var reason, verb string
	switch {
	case apierr.BlamesOnly(got.err, "spec.trafficDistribution"):
		reason, verb = TrafficDistributionRejected, "refuses"
	case got.err == nil && json.Unmarshal(got.body, &stored) == nil && stored.Spec.TrafficDistribution == nil:
		reason, verb = TrafficDistributionNotPersisted, "drops"
	default:
		return r, false
	}
	until := r.now.Add(trafficBackOff).UTC().Truncate(time.Second)
	r = r.withholdTrafficDistribution(&Withheld{Value: value, Reason: reason, Until: until, Server: got.server})
	r.withheldMessage = fmt.Sprintf("the apiserver (%s) %s trafficDistribution %q: applied without it, to be tried again in an hour",
		got.server, verb, value)
	return r.withWarning("%s", r.withheldMessage), true
}

// recordWithheldEvent creates a Warning Event on the Service. A failure to do so is only a warning.
func (a *Applier) recordWithheldEvent(ctx context.Context, service Entry, message string) {
	now := metav1.Now()
	_, err := a.Cluster.Typed.CoreV1().Events(service.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: service.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: service.Kind, Namespace: service.Namespace, Name: service.Name, UID: service.UID,
		},
		Type: corev1.EventTypeWarning, Reason: service.Withheld.Reason, Message: a.masker().Text(message),
		Source: corev1.EventSource{Component: "topoform"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{FieldManager: a.owner().manager()})
	if err != nil {
		a.reportMasked(newWarning(service.ID, "recording an Event: %v", err))
	}
}
