package operator

import (
	"context"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/topoform/topoform/cluster"
)

// maxMessage is the apiserver's limit for an Event, and plenty for a condition.
const maxMessage = 1024

// eventRecorder writes a message to the log, and as an Event on the operator's Lease. Unlike client-go's recorder it is
// synchronous, because the most important Event is the last one before the process exits.
type eventRecorder struct {
	client          *cluster.Client
	namespace, name string
	log             *slog.Logger
}

func (r eventRecorder) normal(ctx context.Context, reason, message string, attributes ...any) {
	r.log.InfoContext(ctx, message, append(attributes, "reason", reason)...)
	r.record(ctx, corev1.EventTypeNormal, reason, message)
}

func (r eventRecorder) warning(ctx context.Context, reason, message string, attributes ...any) {
	r.log.WarnContext(ctx, message, append(attributes, "reason", reason)...)
	r.record(ctx, corev1.EventTypeWarning, reason, message)
}

func (r eventRecorder) record(ctx context.Context, eventType, reason, message string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now := metav1.Now()
	// Choose the name here, not with generateName, so that a retried request cannot create a second Event.
	_, err := r.client.Typed.CoreV1().Events(r.namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: r.name + "-" + rand.String(10)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: r.namespace, Name: r.name},
		Type:           eventType, Reason: reason, Message: truncateMessage(message),
		Source: corev1.EventSource{Component: "topoform"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		r.log.WarnContext(ctx, "cannot record an Event", "reason", reason, "error", err)
	}
}

func truncateMessage(message string) string {
	const more = "..."
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-len(more)], "") + more
}
