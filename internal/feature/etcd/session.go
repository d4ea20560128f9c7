package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// session holds the connections and the short-lived state of one call on one etcd cluster.
type session struct {
	client        *cluster.Client
	id            manifest.ID
	memberClients [MaxMembers]*memberClient

	// These remember steps taken in this call that cannot be observed afterwards.
	defragmented          [MaxMembers]bool
	restartedReadOnlyPods bool
}

// memberClient is an etcd client that is connected to exactly one pod.
type memberClient struct {
	*clientv3.Client

	podUID types.UID
	// dialError keeps the original error, which gRPC would wrap in several layers of quotes.
	dialError atomic.Pointer[error]
	// issuer is the fingerprint of the CA that signed the member's certificate.
	issuer atomic.Pointer[string]
}

// connect returns a client for the pod with the given ordinal, and reuses it until the pod is replaced. It may be
// called concurrently for different ordinals.
func (s *session) connect(ctx context.Context, o *observation, ordinal int) (*memberClient, error) {
	pod := o.pods[ordinal]
	if member := s.memberClients[ordinal]; member != nil && member.podUID == pod.UID {
		return member, nil
	}
	s.disconnect(ordinal)
	tlsConfig, err := s.clientTLSConfig(ctx, o.set)
	if err != nil {
		return nil, err
	}
	member := &memberClient{podUID: pod.UID}
	if tlsConfig != nil {
		tlsConfig.VerifyConnection = func(connection tls.ConnectionState) error {
			chain := connection.VerifiedChains[0]
			member.issuer.Store(new(caFingerprint(chain[len(chain)-1])))
			return nil
		}
	}
	member.Client, err = clientv3.New(clientv3.Config{
		Endpoints:         []string{o.set.url(ordinal, clientPort)},
		TLS:               tlsConfig,
		Logger:            zap.NewNop(),
		DialKeepAliveTime: queryTimeout, DialKeepAliveTimeout: queryTimeout,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			connection, err := dialPod(ctx, s.client, pod, clientPort)
			if err != nil {
				member.dialError.Store(&err)
			}
			return connection, err
		})},
	})
	if err != nil {
		return nil, err
	}
	s.memberClients[ordinal] = member
	return member, nil
}

func (s *session) clientTLSConfig(ctx context.Context, set *memberSet) (*tls.Config, error) {
	name := set.Annotations[clientSecretAnnotation]
	if name == "" {
		return nil, nil
	}
	secret, err := s.client.Typed.CoreV1().Secrets(set.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("reading tls.crt and tls.key of Secret/%s: %w", name, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(secret.Data["ca.crt"]) {
		return nil, fmt.Errorf("no certificate in ca.crt of Secret/%s", name)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

func (s *session) disconnect(ordinal int) {
	if member := s.memberClients[ordinal]; member != nil {
		_ = member.Close()
		s.memberClients[ordinal] = nil
	}
}

func (s *session) close() {
	for ordinal := range s.memberClients {
		s.disconnect(ordinal)
	}
}

func newSession(client *cluster.Client, namespace, name string) *session {
	return &session{client: client, id: manifest.ID{Group: "apps", Kind: "StatefulSet", Namespace: namespace, Name: name}}
}

// getMemberSet gets the StatefulSet that the user named, and checks that it really is a release of builtin:etcd.
func (s *session) getMemberSet(ctx context.Context) (*memberSet, error) {
	statefulSet, err := s.getStatefulSet(ctx)
	if apierrors.IsNotFound(err) || err == nil && statefulSet.Annotations[apply.MembershipAnnotation] != "etcd" {
		return nil, terminalError{fmt.Errorf("namespace %s has no release of builtin:etcd named %s", s.id.Namespace, s.id.Name)}
	} else if err != nil {
		return nil, err
	}
	return newMemberSet(statefulSet)
}
