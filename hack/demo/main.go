// Demo runs the operator on a real control plane of its own, and grows that from one node to three zones.
package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/topoform/topoform/internal/testcluster"
)

const namespace = metav1.NamespaceDefault

var errExited = errors.New("the operator exited early")

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo TOPOFORM RELEASE-FILE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1], os.Args[2])
	if stop(); err != nil {
		log.Fatal(err)
	}
}

type demo struct {
	*testcluster.Cluster

	command []string
}

func run(ctx context.Context, binary, file string) error {
	say("Starting etcd and kube-apiserver, with one node. The first run fetches them. There is no kubelet, so no pod runs.")
	cluster, err := testcluster.Launch(testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	d := demo{cluster, []string{binary, "run", "-c", file, "--hold-up=2s"}}
	if err := d.addNodes(ctx, "a"); err != nil {
		return err
	}

	err = d.operate(ctx, func(ctx context.Context, _ *os.Process) error {
		if err := d.show(ctx, 1); err != nil {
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
			if err := d.show(ctx, 2); err != nil {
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

// operate runs the operator until it exits, prints the gist of its log, and meanwhile calls during.
func (d demo) operate(ctx context.Context, during func(context.Context, *os.Process) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	operator := exec.CommandContext(ctx, d.command[0], append(d.command[1:], "--kubeconfig", d.Kubeconfig)...)
	// Nothing in the user's environment may point it at another cluster.
	operator.Env = []string{}
	stderr, err := operator.StderrPipe()
	if err != nil {
		return err
	}
	fmt.Printf("$ topoform run -c %s %s\n", d.command[3], d.command[4])
	if err := operator.Start(); err != nil {
		return err
	}
	outcome := make(chan error, 1)
	go func() {
		err := during(ctx, operator.Process)
		if outcome <- err; err != nil {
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

// show prints what is on the cluster, once each release has so many replicas.
func (d demo) show(ctx context.Context, replicas int32) error {
	var rows []string
	err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		rows = nil
		for _, name := range []string{"api", "web"} {
			deployment, err := d.Client.Typed.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil || *deployment.Spec.Replicas != replicas {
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
			rows = append(rows, fmt.Sprintf("%s\t%d\t%s\t%s\t%s", name, *deployment.Spec.Replicas, budget, spread, *traffic))
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %d replicas: %w", replicas, err)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nRELEASE\tREPLICAS\tBUDGET\tSPREAD\tTRAFFIC")
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	return table.Flush()
}
