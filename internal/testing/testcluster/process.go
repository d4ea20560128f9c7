package testcluster

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// parentWatchScript runs the binary that is linked next to it, and kills it when the parent process exits. envtest puts
// each process in its own process group, so it would otherwise outlive a test that panics or is killed. There is no
// graceful shutdown, because open watches delay one by a minute.
const parentWatchScript = `#!/bin/sh
[ "$1" = --help ] && exit 0
"$(readlink "$0.binary")" "$@" >>"$0.log" 2>&1 &
child=$!
trap 'kill -KILL $child; wait $child; exit' TERM INT
while kill -0 $PPID; do
	kill -0 $child || exit 1
	sleep 1 & wait $!
done
kill -KILL $child
wait $child
rm -rf "${0%/*}"
`

// wrappedBinary returns the path of a script that runs the named binary under parentWatchScript.
func (c *Cluster) wrappedBinary(name, version string) (string, error) {
	binary, err := findBinary(name, version)
	if err != nil {
		return "", err
	}
	binary, err = filepath.Abs(binary)
	if err != nil {
		return "", err
	}
	path := filepath.Join(c.dir, name)
	_ = os.Remove(path + ".binary")
	// A child forked while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, errors.Join(os.Symlink(binary, path+".binary"), os.WriteFile(path, []byte(parentWatchScript), 0o700))
}

// component is a control plane process that envtest cannot run itself, such as the scheduler.
type component struct{ *exec.Cmd }

func (c *component) stop() {
	_ = c.Process.Signal(syscall.SIGTERM)
	_ = c.Wait()
}

func (c *Cluster) startComponents(options Options) error {
	if options.Scheduler {
		if err := c.startComponent("kube-scheduler", options.Version); err != nil {
			return err
		}
	}
	if !options.Controllers {
		return nil
	}
	authority := filepath.Join(c.dir, "ca.crt")
	if err := os.WriteFile(authority, c.Config.CAData, 0o600); err != nil {
		return err
	}
	err := c.startComponent("kube-controller-manager", options.Version, "--controllers=*,-node-lifecycle-controller",
		"--root-ca-file="+authority, "--service-account-private-key-file="+filepath.Join(c.dir, "sa-signer.key"))
	if err != nil {
		return err
	}
	return c.withLog(await(func(ctx context.Context) error {
		_, err := c.Client.Typed.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	}), "kube-controller-manager")
}

func (c *Cluster) startComponent(name, version string, flags ...string) error {
	path, err := c.wrappedBinary(name, version)
	if err != nil {
		return err
	}
	user, err := c.newUser("system:"+name, "system:masters")
	if err != nil {
		return err
	}
	command := exec.Command(path, append(flags, "--kubeconfig="+user.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000")...)
	if err := command.Start(); err != nil {
		return err
	}
	c.components = append(c.components, &component{command})
	return nil
}

func (c *Cluster) awaitReady() error {
	return c.withLog(await(func(ctx context.Context) error {
		_, err := c.Client.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return errors.Join(err, c.Client.Typed.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error())
	}), "kube-apiserver")
}

// await repeats attempt until it succeeds, and returns its last error if it never does.
func await(attempt func(context.Context) error) error {
	var last error
	timeout := wait.PollUntilContextTimeout(context.Background(), 25*time.Millisecond, waitTimeout, true, func(ctx context.Context) (bool, error) {
		err := attempt(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if timeout != nil {
		return errors.Join(timeout, last)
	}
	return nil
}
