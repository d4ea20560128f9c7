// Package lease interprets a coordination.k8s.io Lease in the way that leader election does.
package lease

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// Holder returns the identity of the Lease's holder, or "" if the Lease is nil or has no holder.
func Holder(lease *coordinationv1.Lease) string {
	if lease == nil || lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// IsHeld reports whether the Lease has a holder who has renewed it in time.
func IsHeld(lease *coordinationv1.Lease) bool {
	if Holder(lease) == "" || lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
		return false
	}
	return time.Since(lease.Spec.RenewTime.Time) <= time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second
}
