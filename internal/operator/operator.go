// Package operator gives the status command an operator's conditions.
package operator

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/operator"
)

// Conditions returns what the operator whose Lease is NAMESPACE/NAME last reported.
func Conditions(ctx context.Context, client *cluster.Client, lease string) ([]metav1.Condition, error) {
	namespace, name, _ := strings.Cut(lease, "/")
	status, err := operator.ReadStatus(ctx, client, namespace, name)
	if err != nil {
		return nil, err
	}
	return status.Conditions, nil
}
