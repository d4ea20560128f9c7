package etcd

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/topoform/topoform/apply"
)

const (
	// clientSecretAnnotation names the Secret with a client's tls.crt, tls.key and ca.crt. Without it the
	// members speak plain HTTP.
	clientSecretAnnotation = "topoform.io/client-secret"
	witnessZoneAnnotation  = "topoform.io/witness-zone"

	claimTemplate = "data"
	clientPort    = "2379"
	peerPort      = "2380"
	maxMembers    = 9
)

var errUnmanageable = errors.New("cannot manage etcd's members")

// unmanageable makes an error that waiting will not cure.
func unmanageable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errUnmanageable, fmt.Sprintf(format, args...))
}

// set is a StatefulSet of etcd members, with the names that follow from it.
type set struct {
	*appsv1.StatefulSet

	want int
}

func newSet(statefulSet *appsv1.StatefulSet) (*set, error) {
	members := statefulSet.Annotations[apply.MembersAnnotation]
	want, err := strconv.Atoi(members)
	if err != nil || want < 1 || want > maxMembers || want%2 == 0 {
		return nil, unmanageable("%s is %q: it must be an odd number from 1 to %d", apply.MembersAnnotation, members, maxMembers)
	}
	if claims := statefulSet.Spec.VolumeClaimTemplates; len(claims) == 0 || claims[0].Name != claimTemplate {
		return nil, unmanageable("the first claim template must be named %q", claimTemplate)
	}
	return &set{StatefulSet: statefulSet, want: want}, nil
}

func (s *set) podName(ordinal int) string {
	return s.Name + "-" + strconv.Itoa(ordinal)
}

func (s *set) claimName(ordinal int) string {
	return claimTemplate + "-" + s.podName(ordinal)
}

func (s *set) recordName() string {
	return s.Name + "-members"
}

func (s *set) url(ordinal int, port string) string {
	scheme := "https://"
	if s.Annotations[clientSecretAnnotation] == "" {
		scheme = "http://"
	}
	return scheme + net.JoinHostPort(strings.Join([]string{s.podName(ordinal), s.Spec.ServiceName, s.Namespace, "svc"}, "."), port)
}

// ordinalOf finds the ordinal that a peer URL belongs to. A member has no name until it starts.
func (s *set) ordinalOf(peerURL string) (int, bool) {
	for ordinal := range maxMembers {
		if s.url(ordinal, peerPort) == peerURL {
			return ordinal, true
		}
	}
	return 0, false
}
