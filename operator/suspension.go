package operator

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// AwaitSuspension waits until the operator of a release has confirmed that the release is suspended. Call it after
// [release.Runner.Suspend] and before editing objects: most repairs take no lock, so one that has already started could
// otherwise undo the edit. It returns at once if no operator is running the release.
func AwaitSuspension(ctx context.Context, client *cluster.Client, namespace, name string) error {
	summaries, err := (&release.Runner{Cluster: client}).List(ctx, namespace)
	i := slices.IndexFunc(summaries, func(summary release.Summary) bool { return summary.Name == name })
	if i < 0 || summaries[i].Operator == "" {
		return err
	}
	operatorNamespace, operatorName, _ := strings.Cut(summaries[i].Operator, "/")
	key := keyOf(release.Spec{Namespace: namespace, Name: name})
	records := client.Metadata.Resource(secretsResource()).Namespace(namespace)
	for {
		status, err := ReadStatus(ctx, client, operatorNamespace, operatorName)
		if err != nil || status.Stopped {
			return err
		}
		record, err := records.Get(ctx, release.RecordName(name), metav1.GetOptions{})
		if err != nil {
			return err
		}
		// Compare versions, so that the confirmation of an earlier suspension does not count for this one.
		confirmed := status.suspended[key] == record.ResourceVersion
		if confirmed || !isSuspended(record) {
			return nil
		}
		parallel.Sleep(ctx, 50*time.Millisecond)
	}
}

func secretsResource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource("secrets")
}

// isSuspended reports whether a release's record, which may be nil, is marked as suspended.
func isSuspended(record *metadata) bool {
	return record != nil && record.Labels[release.SuspendedLabel] == "true"
}
