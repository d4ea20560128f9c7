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

// announcer tells of a transition twice: in the log, and in an Event on the operator's Lease. It writes
// at once, unlike client-go's recorder, because the most important Event is the last before an exit.
type announcer struct {
	client          *cluster.Client
	namespace, name string
	log             *slog.Logger
}

func (a announcer) normal(ctx context.Context, reason, message string, attributes ...any) {
	a.log.InfoContext(ctx, message, append(attributes, "reason", reason)...)
	a.record(ctx, corev1.EventTypeNormal, reason, message)
}

func (a announcer) warning(ctx context.Context, reason, message string, attributes ...any) {
	a.log.WarnContext(ctx, message, append(attributes, "reason", reason)...)
	a.record(ctx, corev1.EventTypeWarning, reason, message)
}

func (a announcer) record(ctx context.Context, kind, reason, message string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now := metav1.Now()
	// With a name of ours, a request that is repeated makes no second Event.
	_, err := a.client.Typed.CoreV1().Events(a.namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: a.name + "-" + rand.String(10)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: a.namespace, Name: a.name},
		Type:           kind, Reason: reason, Message: shorten(message),
		Source: corev1.EventSource{Component: "topoform"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		a.log.WarnContext(ctx, "cannot record an Event", "reason", reason, "error", err)
	}
}

func shorten(message string) string {
	const more = "..."
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-len(more)], "") + more
}
