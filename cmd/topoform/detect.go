package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func newDetectCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detect",
		Short: "Print the cluster's topology and what its apiserver supports",
		Long: `Print the facts that templates of values read as .Topology. Nothing is written to the cluster:
support is probed with dry runs, in the namespace of -n. Proxy URLs are printed without credentials.`,
		Example: `  # Save a cluster's facts, and render for it anywhere
  topoform detect > prod-facts.yaml
  topoform render web builtin:service --topology prod-facts.yaml

  # Save an environment's facts where the release file says
  topoform detect -c topoform.yaml -e prod --save`,
		Args: cobra.NoArgs,
	}
	d := detection{files: addFileFlags(cmd, g).withoutCharts(), output: addOutputFlag(cmd, "yaml", "json")}
	flags := cmd.Flags()
	flags.BoolVar(&d.save, "save", false, "write the facts to the environment's file of facts")
	flags.BoolVar(&d.newCluster, "new-cluster", false, "go on although the environment's saved facts are those of another cluster")
	flags.BoolVar(&d.anyCluster, "any-cluster", false, "leave out the cluster's ID, for an environment that stands for many clusters")
	flags.StringArrayVar(&d.fields, "field", nil, "also probe a custom resource's field, such as example.com/v1/Widget.spec.size; repeatable")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return d.run(cmd, g) }
	return cmd
}

type detection struct {
	files                        *fileFlags
	output                       *outputFlag
	save, newCluster, anyCluster bool
	fields                       []string
}

func (d *detection) run(cmd *cobra.Command, g *globals) error {
	environment, err := d.environment(cmd)
	if err != nil {
		return err
	}
	if d.newCluster || environment.Saved == nil {
		g.environment = release.Environment{}
	}
	options := topology.Options{Namespace: g.namespace(), Need: topology.NeedSupport, Fields: d.fields, AllGated: true}
	if environment.Saved != nil {
		options.Fields = append(options.Fields, environment.Saved.CustomFields()...)
	}
	facts, _, err := detect(cmd.Context(), g, options)
	if err != nil {
		return err
	}
	saved := topology.Saved{Facts: *facts.Redacted()}
	if saved.ClusterID, err = d.clusterID(cmd, g); err != nil {
		return err
	}

	var printed bytes.Buffer
	if d.output.format == "json" {
		err = printJSON(&printed, saved)
	} else {
		err = printYAML(&printed, saved)
	}
	switch {
	case err != nil:
		return err
	case !d.save:
		_, err = printed.WriteTo(cmd.OutOrStdout())
		return err
	}
	if err := writeFile(environment.Facts, printed.Bytes()); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Saved the facts of environment %s in %s: Kubernetes %s, with %s workers.\n",
		environment.Name, environment.Facts, facts.KubeVersion, facts.Workers.Mode)
	return nil
}

func (d *detection) environment(cmd *cobra.Command) (release.Environment, error) {
	var environment release.Environment
	given, err := d.files.given()
	if err != nil {
		return environment, err
	}
	if given {
		file, err := d.files.one(cmd.Context())
		if err != nil {
			return environment, err
		}
		environment = file.Environment
	}
	if d.save && !environment.HasFactsFile() {
		return environment, usageError(cmd, errors.New("--save needs -c and -e, and an environment whose facts are a file, as in facts: facts/prod.yaml"))
	}
	return environment, nil
}

// clusterID may be missing from facts that are only printed. In saved ones that would switch a guard off unasked.
func (d *detection) clusterID(cmd *cobra.Command, g *globals) (string, error) {
	if d.anyCluster {
		return "", nil
	}
	client, err := g.connect()
	if err != nil {
		return "", err
	}
	id, err := client.ID(cmd.Context())
	switch {
	case !apierrors.IsForbidden(err):
		return id, err
	case d.save:
		return "", fmt.Errorf("%w\nWith --any-cluster, the facts are saved without it", err)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Warning: these facts do not identify the cluster, since you may not get the namespace kube-system.")
	return "", nil
}

// writeFile also makes the file's folder.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}

// detect reads the facts of the cluster at hand, which in an environment must be that one's.
func detect(ctx context.Context, g *globals, options topology.Options) (*topology.Facts, *cluster.API, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	if err := (&release.Runner{Cluster: client}).CheckCluster(ctx, g.environment); err != nil {
		return nil, nil, err
	}
	api, err := client.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	facts, err := topology.Detect(ctx, client, api, options)
	return facts, api, err
}
