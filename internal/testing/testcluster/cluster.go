// Package testcluster runs real control planes for tests, benchmarks and the demo: etcd and kube-apiserver through
// envtest, and optionally kube-controller-manager and kube-scheduler.
//
// Most tests call [Main] from TestMain and use the [Shared] cluster, with a namespace of their own. A test that needs
// another version, controllers or a restart calls [Start]. Methods of [Cluster] add users, nodes, webhooks and proxies,
// and read the audit log. Package testkubelet makes pods run.
package testcluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// waitTimeout limits each wait. It is long because tests share a few cores with several control planes.
const waitTimeout = 90 * time.Second

// Options say what to run.
type Options struct {
	// Version is one of [AllVersions], or its major and minor alone. The default is the newest.
	Version string
	// Controllers runs kube-controller-manager, without the controller that expects heartbeats from nodes.
	Controllers bool
	// Scheduler runs kube-scheduler.
	Scheduler bool
	// Flags are more flags for kube-apiserver, without their dashes.
	Flags map[string]string
}

// Cluster is a running control plane. Its embedded Access is for an administrator named "admin".
type Cluster struct {
	Access

	dir        string
	plane      envtest.ControlPlane
	components []*component
	audit      auditLog
	// signing guards envtest's CA, which is not safe for concurrent use.
	signing sync.Mutex
}

// Start runs a control plane until the test ends. If a binary is unavailable the test skips, or fails when CI is set.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Launch(options)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Shared returns the test binary's one default control plane, which the first call starts.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.once.Do(func() { shared.cluster, shared.err = Launch(Options{}) })
	check(t, shared.err)
	return shared.cluster
}

// Main runs a package's tests, and then stops the shared control plane. Call it from TestMain.
func Main(m interface{ Run() int }) int {
	defer func() {
		if shared.cluster != nil {
			shared.cluster.Close()
		}
	}()
	return m.Run()
}

// Launch runs a control plane until [Cluster.Close], or until this process ends in any way.
func Launch(options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "topoform-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, audit: auditLog{path: filepath.Join(dir, "audit.log")}}
	if err := c.launch(options); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) launch(options Options) error {
	etcd, err := c.wrappedBinary("etcd", options.Version)
	if err != nil {
		return err
	}
	apiserver, err := c.wrappedBinary("kube-apiserver", options.Version)
	if err != nil {
		return err
	}
	policy := filepath.Join(c.dir, "audit-policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}

	c.plane.Etcd = &envtest.Etcd{Path: etcd, DataDir: filepath.Join(c.dir, "etcd.data"), StartTimeout: waitTimeout}
	c.plane.Etcd.Configure().Set("unsafe-no-fsync", "true")
	c.plane.APIServer = &envtest.APIServer{Path: apiserver, CertDir: c.dir, StartTimeout: waitTimeout}
	flags := c.plane.APIServer.Configure().
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("endpoint-reconciler-type", "none").
		Set("kubelet-preferred-address-types", "InternalIP").
		Set("audit-policy-file", policy).
		Set("audit-log-path", c.audit.path).
		Set("audit-log-maxsize", "100000")
	for name, value := range options.Flags {
		flags.Set(name, value)
	}
	if err := c.plane.Start(); err != nil {
		return c.withLog(err, "kube-apiserver")
	}
	c.Access, err = c.newUser("admin", "system:masters")
	if err != nil {
		return err
	}
	if err := c.awaitReady(); err != nil {
		return err
	}
	return c.startComponents(options)
}

// Stop kills the apiserver, and leaves etcd running.
func (c *Cluster) Stop(t testing.TB) {
	t.Helper()
	check(t, c.plane.APIServer.Stop())
}

// Restart runs an apiserver of that version on the same etcd, port and certificates.
func (c *Cluster) Restart(t testing.TB, version string) {
	t.Helper()
	// Fetch the binary first. With an empty cache that can take minutes, during which clients would time out.
	_, err := findBinary("kube-apiserver", version)
	check(t, err)
	c.Stop(t)
	_, err = c.wrappedBinary("kube-apiserver", version)
	check(t, err)
	c.plane.APIServer.Args = nil //nolint:staticcheck,nolintlint // envtest has stored the last start's there, and would add to them
	check(t, c.withLog(c.plane.APIServer.Start(), "kube-apiserver"))
	check(t, c.awaitReady())
}

// Close stops every process and removes their files.
func (c *Cluster) Close() {
	for _, component := range c.components {
		component.stop()
	}
	_ = c.plane.Stop()
	_ = os.RemoveAll(c.dir)
}

func (c *Cluster) withLog(err error, program string) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(filepath.Join(c.dir, program+".log"))
	return fmt.Errorf("%w\nthe log of %s ends:\n%s", err, program, log[max(0, len(log)-2000):])
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNoBinary) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}
