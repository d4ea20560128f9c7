// Demo runs the operator on a real control plane and a registry of its own. It shows a drift being repaired, a pushed
// change arriving, and the cluster growing from one node to three zones.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

var errExited = errors.New("the operator exited early")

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
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	registry := testregistry.Launch()
	defer registry.Close()
	d := demo{cluster, binary, registry.Address("demo:stable")}
	releases, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	say("Publishing " + file + " to a registry on loopback.")
	if err := errors.Join(d.addNodes(ctx, "a"), d.push(ctx, releases)); err != nil {
		return err
	}

	err = d.operate(ctx, func(ctx context.Context, _ *os.Process) error {
		if err := d.show(ctx, 1, oldImage); err != nil {
			return err
		}
		say("Scaling web to 5 replicas by hand. The operator puts it back.")
		scale := []byte(`{"spec":{"replicas":5}}`)
		_, err := d.Client.Typed.AppsV1().Deployments(namespace).Patch(ctx, "web", types.MergePatchType, scale, metav1.PatchOptions{FieldManager: "kubectl-edit"})
		if err != nil {
			return err
		}
		if err := d.show(ctx, 1, oldImage); err != nil {
			return err
		}
		say("Pushing " + newImage + " to the same tag. The operator finds it with its next poll.")
		if err := d.push(ctx, bytes.ReplaceAll(releases, []byte(oldImage), []byte(newImage))); err != nil {
			return err
		}
		if err := d.show(ctx, 1, newImage); err != nil {
			return err
		}
		say("Adding two nodes, in two more zones. The change must last 2 s here, and 30 s by default.")
		return d.addNodes(ctx, "b", "c")
	})
	if err != nil {
		return err
	}

	// It exits once more if the nodes took long to join.
	for grown := false; !grown; {
		say("The operator has exited with status 0. Starting it again, as its Deployment would.")
		err := d.operate(ctx, func(ctx context.Context, operator *os.Process) error {
			if err := d.show(ctx, 2, newImage); err != nil {
				return err
			}
			grown = true
			return operator.Signal(syscall.SIGTERM)
		})
		if err != nil && (ctx.Err() != nil || !errors.Is(err, errExited)) {
			return err
		}
	}
	say("Done. Stopping the control plane and removing its files.")
	return nil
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

// command prints a command line as a person would have typed it.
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
	push.Dir, push.Stderr = dir, os.Stdout
	return push.Run()
}

// operate runs the operator until it exits, prints the gist of its log, and meanwhile calls during.
func (d demo) operate(ctx context.Context, during func(context.Context, *os.Process) error) error {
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
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		var entry struct{ Level, Msg, Release, Topology, Reason string }
		switch {
		case json.Unmarshal(lines.Bytes(), &entry) != nil || entry.Level != "INFO":
			fmt.Println(" ", lines.Text())
		case entry.Release != "":
			fmt.Printf("  %s: %s\n", entry.Release, entry.Msg)
		case entry.Topology != "":
			fmt.Printf("  %s: %s\n", entry.Msg, entry.Topology)
		case entry.Reason != "":
			fmt.Println(" ", entry.Msg)
		}
	}
	err = operator.Wait()
	cancel()
	if failure := <-outcome; err != nil || !errors.Is(failure, context.Canceled) {
		return errors.Join(err, failure)
	}
	return errExited
}

// show prints what is on the cluster, once each release has so many replicas of the image.
func (d demo) show(ctx context.Context, replicas int32, image string) error {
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
