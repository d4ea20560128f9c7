// Demo runs the operator against a local control plane and a local registry. It shows the operator repairing drift,
// applying a pushed change, and following the cluster from one node to three zones. Run it with `make demo`.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testregistry"
)

const (
	namespace          = metav1.NamespaceDefault
	oldImage, newImage = "nginx:1.27", "nginx:1.28"
)

// timeout limits the demo once the control plane is up. It takes about 15 seconds on an idle machine.
const timeout = 5 * time.Minute

var errExitedEarly = errors.New("the operator exited early")

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo TOPOFORM RELEASE-FILE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1], os.Args[2])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

type demo struct {
	*testcluster.Cluster

	// binary is the path of topoform, and tag is the address of the bundle that the operator follows.
	binary, tag string
}

func run(ctx context.Context, binary, file string) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	say("Starting etcd and kube-apiserver, with one node. The first run fetches them. There is no kubelet, so no pod runs.")
	cluster, err := testcluster.Launch(testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	registry := testregistry.Launch()
	defer registry.Close()
	d := demo{cluster, binary, registry.Address("demo:stable")}
	releases, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	say("Publishing " + file + " as a bundle, to a local registry.")
	if err := errors.Join(d.addNodes(ctx, "a"), d.push(ctx, releases)); err != nil {
		return err
	}

	err = d.withOperator(ctx, func(ctx context.Context, _ *os.Process) error { return d.changeCluster(ctx, releases) })
	if err != nil {
		return err
	}
	if err := d.restartOnThreeZones(ctx); err != nil {
		return err
	}
	say("Done. Stopping the control plane and removing its files.")
	return nil
}

// changeCluster gives the running operator three things to react to. The last one, a new topology, makes it exit.
func (d demo) changeCluster(ctx context.Context, releases []byte) error {
	if err := d.showWhenApplied(ctx, 1, oldImage); err != nil {
		return err
	}

	say("Scaling web to 5 replicas by hand. The operator scales it back.")
	scale := []byte(`{"spec":{"replicas":5}}`)
	_, err := d.Client.Typed.AppsV1().Deployments(namespace).Patch(ctx, "web", types.MergePatchType, scale, metav1.PatchOptions{FieldManager: "kubectl-edit"})
	if err != nil {
		return err
	}
	if err := d.showWhenApplied(ctx, 1, oldImage); err != nil {
		return err
	}

	say("Pushing " + newImage + " to the same tag. The operator finds it at its next poll.")
	if err := d.push(ctx, bytes.ReplaceAll(releases, []byte(oldImage), []byte(newImage))); err != nil {
		return err
	}
	if err := d.showWhenApplied(ctx, 1, newImage); err != nil {
		return err
	}

	say("Adding two nodes in two more zones. The operator acts once the new topology has lasted 2 s (30 s by default).")
	return d.addNodes(ctx, "b", "c")
}

// restartOnThreeZones starts the operator again, and stops it once it has scaled the releases up. If the second node
// joined long before the third, the operator exits once more on the way.
func (d demo) restartOnThreeZones(ctx context.Context) error {
	for {
		say("The operator has exited with status 0. Starting it again, as its Deployment would.")
		err := d.withOperator(ctx, func(ctx context.Context, operator *os.Process) error {
			if err := d.showWhenApplied(ctx, 2, newImage); err != nil {
				return err
			}
			return operator.Signal(syscall.SIGTERM)
		})
		if ctx.Err() != nil || !errors.Is(err, errExitedEarly) {
			return err
		}
	}
}

func say(text string) { fmt.Printf("\n# %s\n", text) }

func (d demo) addNodes(ctx context.Context, zones ...string) error {
	for _, zone := range zones {
		if _, err := d.CreateNode(ctx, "node-"+zone, testcluster.ControlPlane, testcluster.Zone+zone); err != nil {
			return err
		}
	}
	return nil
}

// command prints a topoform command line, and returns the command with the flags for the local cluster added.
func (d demo) command(ctx context.Context, args ...string) *exec.Cmd {
	fmt.Println("$ topoform", strings.Join(args, " "))
	command := exec.CommandContext(ctx, d.binary, append(args, "--plain-http", "--kubeconfig", d.Kubeconfig)...)
	command.Env = []string{} // Nothing in the user's environment may point it at another cluster.
	return command
}

func (d demo) push(ctx context.Context, releases []byte) error {
	dir, err := os.MkdirTemp("", "topoform-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "topoform.yaml"), releases, 0o600); err != nil {
		return err
	}
	push := d.command(ctx, "push", "-c", "topoform.yaml", d.tag)
	push.Dir = dir
	push.Stderr = os.Stdout
	return push.Run()
}

// withOperator runs the operator until it exits, and meanwhile calls during. It returns errExitedEarly if the operator
// exits cleanly before during has returned.
func (d demo) withOperator(ctx context.Context, during func(context.Context, *os.Process) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	operator := d.command(ctx, "run", "-c", d.tag, "--interval=1s", "--hold-up=2s")
	stderr, err := operator.StderrPipe()
	if err != nil {
		return err
	}
	if err := operator.Start(); err != nil {
		return err
	}
	outcome := make(chan error, 1)
	go func() {
		err := during(ctx, operator.Process)
		outcome <- err
		if err != nil {
			cancel()
		}
	}()
	printLog(stderr)
	err = operator.Wait()
	cancel()
	if failure := <-outcome; err != nil || !errors.Is(failure, context.Canceled) {
		return errors.Join(err, failure)
	}
	return errExitedEarly
}

// printLog prints the interesting entries of the operator's JSON log in short, and anything unexpected in full.
func printLog(stderr io.Reader) {
	lines := bufio.NewScanner(stderr)
	for lines.Scan() {
		var entry struct{ Level, Msg, Release, Topology, Reason string }
		err := json.Unmarshal(lines.Bytes(), &entry)
		switch {
		case err != nil || entry.Level != "INFO":
			fmt.Println(" ", lines.Text())
		case entry.Release != "":
			fmt.Printf("  %s: %s\n", entry.Release, entry.Msg)
		case entry.Topology != "":
			fmt.Printf("  %s: %s\n", entry.Msg, entry.Topology)
		case entry.Reason != "":
			fmt.Println(" ", entry.Msg)
		}
	}
}

// showWhenApplied waits until each release has this many replicas of the image, and then prints a table of them.
func (d demo) showWhenApplied(ctx context.Context, replicas int32, image string) error {
	var rows []string
	err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		rows = nil
		for _, name := range []string{"api", "web"} {
			deployment, err := d.Client.Typed.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil || *deployment.Spec.Replicas != replicas || deployment.Spec.Template.Spec.Containers[0].Image != image {
				return false, nil
			}
			service, err := d.Client.Typed.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return false, nil
			}
			budget, spread := "none", "none"
			if live, err := d.Client.Typed.PolicyV1().PodDisruptionBudgets(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				budget = "maxUnavailable: " + live.Spec.MaxUnavailable.String()
			}
			for _, constraint := range deployment.Spec.Template.Spec.TopologySpreadConstraints {
				spread = constraint.TopologyKey
			}
			traffic := cmp.Or(service.Spec.TrafficDistribution, new("none"))
			rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s", name, image, *deployment.Spec.Replicas, budget, spread, *traffic))
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %d replicas of %s: %w", replicas, image, err)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nRELEASE\tIMAGE\tREPLICAS\tBUDGET\tSPREAD\tTRAFFIC")
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	return table.Flush()
}
