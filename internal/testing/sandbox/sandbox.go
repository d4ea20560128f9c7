// Package sandbox runs the three local clusters of docs/tutorial.md: an edge node, a staging cluster, and a production
// cluster in three zones. Each is a real etcd and kube-apiserver with Node objects. No container runs in them.
//
// `make clusters` starts them for a reader of the tutorial, and the tutorial's test starts the same ones.
package sandbox

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// layouts gives each cluster's kubeconfig context, and the zone of each of its nodes.
var layouts = []struct {
	context string
	zones   []string
}{
	{"edge", []string{"a"}},
	{"staging", []string{"a", "a", "a"}},
	{"prod", []string{"a", "b", "c"}},
}

// Sandbox is the three running clusters.
type Sandbox struct {
	// clusters is in the order of layouts.
	clusters     []*testcluster.Cluster
	stopRollouts context.CancelFunc
	rollouts     sync.WaitGroup
}

// Launch starts the clusters, and writes a kubeconfig with the contexts edge, staging and prod to the given path.
// They run until [Sandbox.Close], or until this process ends.
func Launch(ctx context.Context, kubeconfig string) (*Sandbox, error) {
	clusters := make([]*testcluster.Cluster, len(layouts))
	var launches errgroup.Group
	for i := range layouts {
		launches.Go(func() (err error) {
			clusters[i], err = testcluster.Launch(testcluster.Options{})
			return err
		})
	}
	err := launches.Wait()

	ctx, cancel := context.WithCancel(ctx)
	s := &Sandbox{clusters: clusters, stopRollouts: cancel}
	if err == nil {
		err = s.setUp(ctx, kubeconfig)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// setUp adds each cluster's nodes, starts to simulate its rollouts, and writes the kubeconfig.
func (s *Sandbox) setUp(ctx context.Context, kubeconfig string) error {
	merged := clientcmdapi.NewConfig()
	merged.CurrentContext = layouts[0].context
	for i, layout := range layouts {
		cluster, name := s.clusters[i], layout.context
		for j, zone := range layout.zones {
			_, err := cluster.CreateNode(ctx, fmt.Sprintf("%s-%d", name, j+1), testcluster.ControlPlane, testcluster.Zone+zone)
			if err != nil {
				return err
			}
		}
		s.rollouts.Go(func() { simulateRollouts(ctx, cluster.Client.Typed) })

		admin := cluster.Config
		merged.Clusters[name] = &clientcmdapi.Cluster{Server: admin.Host, CertificateAuthorityData: admin.CAData}
		merged.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	return clientcmd.WriteToFile(*merged, kubeconfig)
}

// Close stops the clusters and removes their data.
func (s *Sandbox) Close() {
	s.stopRollouts()
	s.rollouts.Wait()
	for _, cluster := range s.clusters {
		if cluster != nil {
			cluster.Close()
		}
	}
}
