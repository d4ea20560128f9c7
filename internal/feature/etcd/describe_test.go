package etcd

import (
	"slices"
	"testing"
	"time"

	"github.com/topoform/topoform/apply"
)

func TestExpired(t *testing.T) {
	now := time.Now()
	past, future := now.Add(-time.Hour), now.Add(time.Hour)
	certificates := []apply.Certificate{
		{Name: "member", NotAfter: future}, {Name: "client", NotAfter: past}, {Name: "CA", NotAfter: past}, {Name: "CA", NotAfter: future},
	}
	if got := expiredCertificates(certificates, now); !slices.Equal(got, []string{"client"}) {
		t.Errorf("with one of two CAs valid, %v have expired", got)
	}
	if got := expiredCertificates(certificates, future.Add(time.Hour)); !slices.Equal(got, []string{"member", "client", "CA"}) {
		t.Errorf("with none valid, %v have expired", got)
	}
}
