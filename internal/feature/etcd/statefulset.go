package etcd

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/apply"
)

const (
	// MaxMembers is the size of the largest cluster.
	MaxMembers = 9
	// WitnessZoneAnnotation names the zone that may have at most one voting member. Setting it requires permission to
	// read nodes.
	WitnessZoneAnnotation = "topoform.io/witness-zone"

	// clientSecretAnnotation names the Secret with a client's tls.crt, tls.key and ca.crt. Without it the members use
	// plain HTTP.
	clientSecretAnnotation = "topoform.io/client-secret"
	// signingCAAnnotation has the number and fingerprint of the CA that signs the generated certificates.
	signingCAAnnotation = "topoform.io/signing-ca"
	// trustedCAsAnnotation lists, on a pod, the number and fingerprint of each CA that the pod trusts.
	trustedCAsAnnotation = "topoform.io/trusted-cas"

	claimTemplate = "data"
	clientPort    = "2379"
	peerPort      = "2380"
)

var errUnmanageable = errors.New("cannot manage etcd's members")

// unmanageableError returns an error that waiting cannot resolve, so the membership loop stops at once.
func unmanageableError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errUnmanageable, fmt.Sprintf(format, args...))
}

// memberSet is a StatefulSet of etcd members. Its methods derive the names and URLs of the members.
type memberSet struct {
	*appsv1.StatefulSet

	desiredMembers int
}

func newMemberSet(statefulSet *appsv1.StatefulSet) (*memberSet, error) {
	members := statefulSet.Annotations[apply.MembersAnnotation]
	desired, err := strconv.Atoi(members)
	if err != nil || desired < 1 || desired > MaxMembers || desired%2 == 0 {
		return nil, unmanageableError("%s is %q: it must be an odd number from 1 to %d", apply.MembersAnnotation, members, MaxMembers)
	}
	if claims := statefulSet.Spec.VolumeClaimTemplates; len(claims) == 0 || claims[0].Name != claimTemplate {
		return nil, unmanageableError("the first claim template must be named %q", claimTemplate)
	}
	return &memberSet{StatefulSet: statefulSet, desiredMembers: desired}, nil
}

// PodName names the pod of a StatefulSet's member.
func PodName(statefulSet string, ordinal int) string {
	return statefulSet + "-" + strconv.Itoa(ordinal)
}

// ClaimName names the claim that holds a member's data.
func ClaimName(statefulSet string, ordinal int) string {
	return claimTemplate + "-" + PodName(statefulSet, ordinal)
}

func (s *memberSet) podName(ordinal int) string   { return PodName(s.Name, ordinal) }
func (s *memberSet) claimName(ordinal int) string { return ClaimName(s.Name, ordinal) }

// etcdContainer returns the pod's etcd container, or the zero value if it has none.
func etcdContainer(pod corev1.PodSpec) corev1.Container {
	for _, container := range pod.Containers {
		if container.Name == "etcd" {
			return container
		}
	}
	return corev1.Container{}
}

func (s *memberSet) container() corev1.Container { return etcdContainer(s.Spec.Template.Spec) }

func (s *memberSet) memberSettings() memberSettings {
	image := s.container().Image
	settings := memberSettings{
		image:      image,
		version:    imageMinorVersion(image),
		signingCA:  s.Annotations[signingCAAnnotation],
		trustedCAs: parseTrustedCAs(s.Spec.Template.Annotations),
	}
	for _, arg := range s.container().Args {
		if quota, found := strings.CutPrefix(arg, "--quota-backend-bytes="); found {
			settings.quota, _ = strconv.ParseInt(quota, 10, 64)
		}
	}
	return settings
}

func parseTrustedCAs(podAnnotations map[string]string) []string {
	return strings.Fields(podAnnotations[trustedCAsAnnotation])
}

// memberSecret names the Secret with the members' certificate, if there is one.
func (s *memberSet) memberSecret() string {
	for _, volume := range s.Spec.Template.Spec.Volumes {
		if volume.Name == "tls" && volume.Secret != nil {
			return volume.Secret.SecretName
		}
	}
	return ""
}

func recordName(statefulSet string) string { return statefulSet + "-members" }

func (s *memberSet) recordName() string { return recordName(s.Name) }

func (s *memberSet) scheme() string {
	if s.Annotations[clientSecretAnnotation] == "" {
		return "http://"
	}
	return "https://"
}

// listenURL is the URL on which a pod listens for clients.
func (s *memberSet) listenURL() string { return s.scheme() + "0.0.0.0:" + clientPort }

func (s *memberSet) url(ordinal int, port string) string {
	return s.scheme() + net.JoinHostPort(strings.Join([]string{s.podName(ordinal), s.Spec.ServiceName, s.Namespace, "svc"}, "."), port)
}

// ordinalOf finds the ordinal that a peer URL belongs to. Members are matched by URL, because a member has no name
// until it starts.
func (s *memberSet) ordinalOf(peerURL string) (int, bool) {
	for ordinal := range MaxMembers {
		if s.url(ordinal, peerPort) == peerURL {
			return ordinal, true
		}
	}
	return 0, false
}
