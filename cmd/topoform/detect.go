package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/files"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func newDetectCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detect",
		Short: "Print the cluster's topology and what its apiserver supports",
		Long: `Print the cluster's facts: its nodes and zones, its version, and the APIs and fields that it supports.
Values templates read them as .Topology. Nothing is written to the cluster, since fields are probed
with dry runs, in the namespace of -n. Proxy URLs are printed without their credentials.

With --save, the facts go into an environment's facts file, together with the cluster's ID. From then
on, every command for that environment refuses any other cluster.`,
		Example: `  # Save a cluster's facts, and render for that cluster without connecting to it
  topoform detect > prod-facts.yaml
  topoform render web builtin:service --topology prod-facts.yaml

  # Save an environment's facts where the release file says
  topoform detect -c topoform.yaml -e prod --save`,
		Args: cobra.NoArgs,
	}
	d := detector{cmd: cmd, globals: g, files: addFileFlags(cmd, g).ignoringLock(), output: addOutputFlag(cmd, "yaml", "json")}
	flags := cmd.Flags()
	flags.BoolVar(&d.save, "save", false, "write the facts to the environment's facts file")
	flags.BoolVar(&d.newCluster, "new-cluster", false, "accept a cluster other than the one in the environment's saved facts")
	flags.BoolVar(&d.anyCluster, "any-cluster", false, "leave out the cluster's ID, for an environment that stands for many clusters")
	flags.StringArrayVar(&d.fields, "field", nil, "also probe a custom resource's field, such as example.com/v1/Widget.spec.size; repeatable")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context()) }
	return cmd
}

// detector runs `topoform detect`.
type detector struct {
	cmd                          *cobra.Command
	globals                      *globals
	files                        *fileFlags
	output                       *outputFlag
	save, newCluster, anyCluster bool
	fields                       []string
}

func (d *detector) run(ctx context.Context) error {
	file, err := d.loadFile(ctx)
	if err != nil {
		return err
	}
	client, err := d.globals.connect()
	if err != nil {
		return err
	}
	facts, err := d.readFacts(ctx, client, file.Environment)
	if err != nil {
		return err
	}
	if !d.save {
		return d.print(d.cmd.OutOrStdout(), facts)
	}
	if err := d.checkFirstSave(file, facts.ClusterID, client.Config.Host); err != nil {
		return err
	}
	return d.saveFacts(file.Environment, facts)
}

// loadFile returns the release file in the environment of -e, or an empty one without -c.
func (d *detector) loadFile(ctx context.Context) (*release.File, error) {
	hasFile, err := d.files.hasFile()
	if err != nil {
		return nil, err
	}
	file := &release.File{}
	if hasFile {
		file, err = d.files.loadEnvironment(ctx)
		if err != nil {
			return nil, err
		}
	}
	if d.save && !file.Environment.HasFactsFile() {
		return nil, usageError(d.cmd, errors.New("--save needs -c and -e, and an environment that names a facts file, as in facts: facts/prod.yaml"))
	}
	return file, nil
}

// readFacts returns the cluster's facts and ID, without credentials.
func (d *detector) readFacts(ctx context.Context, client *cluster.Client, environment release.Environment) (topology.Saved, error) {
	options := topology.Options{Namespace: d.globals.namespace(), Need: topology.NeedSupport, Fields: d.fields, AllGated: true}
	var expected release.Environment // The zero value accepts any cluster.
	if environment.Saved != nil {
		options.Fields = append(options.Fields, environment.Saved.CustomFields()...)
		if !d.newCluster {
			expected = environment
		}
	}
	facts, _, err := detectInEnvironment(ctx, client, expected, options)
	if err != nil {
		return topology.Saved{}, err
	}
	id, err := d.clusterID(ctx, client)
	return topology.Saved{Facts: *facts.Redacted(), ClusterID: id}, err
}

// clusterID returns "" with --any-cluster. If the user may not read the ID, printed facts go without it. Saved facts
// must not, since that would silently turn off the protection against applying to the wrong cluster.
func (d *detector) clusterID(ctx context.Context, client *cluster.Client) (string, error) {
	if d.anyCluster {
		return "", nil
	}
	id, err := client.ID(ctx)
	switch {
	case !apierrors.IsForbidden(err):
		return id, err
	case d.save:
		return "", fmt.Errorf("%w\nPass --any-cluster to save the facts without the cluster's ID", err)
	}
	fmt.Fprintln(d.cmd.ErrOrStderr(), "Warning: these facts do not identify the cluster, since you lack the permission to get the namespace kube-system.")
	return "", nil
}

// checkFirstSave guards the save that ties an environment to a cluster, when there is no earlier ID to compare with.
// The usual mistake is to save one environment after another without switching the current context. Two environments
// can also share a cluster on purpose, so there is only a warning if the user has named the cluster.
func (d *detector) checkFirstSave(file *release.File, id, server string) error {
	environment := file.Environment
	isTiedAlready := environment.Saved != nil && environment.Saved.ClusterID == id
	if id == "" || isTiedAlready {
		return nil
	}
	other := otherEnvironmentOnCluster(file, id)
	if other == "" {
		return nil
	}
	if !d.globals.namesCluster() {
		return fmt.Errorf("the current context points at %s, which is the cluster of environment %s\n"+
			"Name the cluster of environment %s with its kubeContext key or with --kube-context, even if it is the same one",
			server, other, environment.Name)
	}
	fmt.Fprintf(d.cmd.ErrOrStderr(), "Warning: environments %s and %s are on the same cluster, at %s.\n", environment.Name, other, server)
	return nil
}

// otherEnvironmentOnCluster returns the name of another environment whose saved facts have this cluster ID, or "".
func otherEnvironmentOnCluster(file *release.File, id string) string {
	for _, name := range file.EnvironmentNames() {
		other := file.Environments[name]
		if name == file.Environment.Name || !other.HasFactsFile() {
			continue
		}
		if saved, err := topology.LoadSaved(other.Facts); err == nil && saved.ClusterID == id {
			return name
		}
	}
	return ""
}

func (d *detector) print(w io.Writer, facts topology.Saved) error {
	if d.output.format == "json" {
		return printJSON(w, facts)
	}
	return printYAML(w, facts)
}

func (d *detector) saveFacts(environment release.Environment, facts topology.Saved) error {
	var content bytes.Buffer
	if err := d.print(&content, facts); err != nil {
		return err
	}
	if err := files.Write(environment.Facts, content.Bytes()); err != nil {
		return err
	}
	fmt.Fprintf(d.cmd.OutOrStdout(), "Saved the facts of environment %s in %s: Kubernetes %s, %s.\n",
		environment.Name, environment.Facts, facts.KubeVersion, describeWorkers(facts.Workers))
	return nil
}

// describeWorkers returns text such as "3 worker nodes in 2 zones", by which a user can recognise the cluster.
func describeWorkers(workers topology.Pool) string {
	description := "1 worker node"
	if workers.Nodes != 1 {
		description = fmt.Sprintf("%d worker nodes", workers.Nodes)
	}
	if len(workers.Zones) > 1 {
		description += fmt.Sprintf(" in %d zones", len(workers.Zones))
	}
	return description
}

// detect connects to the cluster and reads its facts. If an environment is selected, it refuses any other cluster.
func detect(ctx context.Context, g *globals, options topology.Options) (*topology.Facts, *cluster.API, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	return detectInEnvironment(ctx, client, g.environment, options)
}

func detectInEnvironment(ctx context.Context, client *cluster.Client, environment release.Environment, options topology.Options) (*topology.Facts, *cluster.API, error) {
	if err := (&release.Runner{Cluster: client}).CheckCluster(ctx, environment); err != nil {
		return nil, nil, err
	}
	api, err := client.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	facts, err := topology.Detect(ctx, client, api, options)
	return facts, api, err
}
