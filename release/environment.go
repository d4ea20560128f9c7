package release

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/topology"
)

var environmentName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Environment is one of the clusters that a release file describes.
type Environment struct {
	// Name is the environment's key in the file.
	Name string `json:"-"`
	// KubeContext is the kubeconfig context of its cluster.
	KubeContext string `json:"kubeContext,omitempty"`
	// Facts is the file of its saved facts, or a profile. Offline commands render for these facts, and commands that
	// have a cluster detect their own.
	Facts string `json:"facts,omitempty"`
	// Values are what templates of values read as .Environment.Values.
	Values Layers `json:"values,omitempty"`

	// Saved is the content of the facts file, which [File.In] reads. It is nil if that file does not exist yet.
	Saved *topology.Saved `json:"-"`
}

// Validate reports what is wrong with e, without reading any file.
func (e Environment) Validate() error {
	if strings.EqualFold(e.Facts, ClusterTopology) {
		return &text.KeyError{Key: "facts", Err: errors.New("facts names a file or a profile, for commands that have no cluster; the others always detect")}
	}
	return nil
}

// Layers is a list of files and maps.
type Layers []Layer

// ListOrMap lets a release file have a single map in place of a list with one item.
func (Layers) ListOrMap() {}

func (l Layers) files() []string {
	var files []string
	for _, layer := range l {
		files = append(files, layer.File)
	}
	return files
}

// HasFactsFile reports whether Facts names a file, which need not exist yet.
func (e Environment) HasFactsFile() bool { return isFactsFile(e.Facts) }

// withSavedFacts reads the facts file. A missing file is not an error here, because `detect --save` creates it only
// after the environment is defined. The commands that need the file report it.
func (e Environment) withSavedFacts() (Environment, error) {
	if !e.HasFactsFile() {
		return e, nil
	}
	saved, err := topology.LoadSaved(e.Facts)
	if errors.Is(err, fs.ErrNotExist) {
		return e, nil
	}
	e.Saved = saved
	return e, err
}

func (e Environment) checkSaved() error {
	if e.Saved == nil && e.HasFactsFile() {
		return fmt.Errorf("the facts of environment %s are not saved yet in %s: run topoform detect -c FILE -e %[1]s --save", e.Name, e.Facts)
	}
	return nil
}

// loadFacts returns the environment's facts, converted to kubeVersion if that is not empty.
func (e Environment) loadFacts(kubeVersion string) (*topology.Facts, error) {
	if err := e.checkSaved(); err != nil {
		return nil, err
	}
	switch {
	case e.Saved == nil:
		return topology.Load(e.Facts, kubeVersion)
	case kubeVersion != "":
		return e.Saved.AtVersion(kubeVersion)
	}
	return &e.Saved.Facts, nil
}

// WrongClusterError says that an environment's saved facts belong to another cluster than the one that is connected.
type WrongClusterError struct {
	Environment Environment
	// Server and ID identify the connected cluster.
	Server, ID string
}

func (e *WrongClusterError) Error() string {
	return fmt.Sprintf("the cluster at %s is not the cluster of environment %s: its ID is %s, and %s has %s\n"+
		"Choose the right kubeconfig context. If the cluster was recreated, run topoform detect -c FILE -e %[2]s --save --new-cluster",
		e.Server, e.Environment.Name, e.ID, e.Environment.Facts, e.Environment.Saved.ClusterID)
}

// CheckCluster returns a [WrongClusterError] unless the runner's cluster is the one that the environment's saved facts
// identify. Facts with no clusterID match any cluster. Apply and Diff call it.
func (r *Runner) CheckCluster(ctx context.Context, environment Environment) error {
	if err := environment.checkSaved(); err != nil || environment.Saved == nil || environment.Saved.ClusterID == "" {
		return err
	}
	id, err := r.Cluster.ID(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether this is the cluster of environment %s (without clusterID in %s, any is taken for it): %w",
			environment.Name, environment.Facts, err)
	}
	if id != environment.Saved.ClusterID {
		return &WrongClusterError{Environment: environment, Server: r.Cluster.Config.Host, ID: id}
	}
	return nil
}

// OutdatedFacts says how the cluster now differs from an environment's saved facts. It only reads.
func (r *Runner) OutdatedFacts(ctx context.Context, environment Environment) ([]string, error) {
	if environment.Saved == nil {
		return nil, nil
	}
	api, err := r.Cluster.Discover(ctx)
	if err != nil {
		return nil, err
	}
	live, err := topology.Detect(ctx, r.Cluster, api, topology.Options{Need: topology.NeedShape})
	if err != nil {
		return nil, err
	}
	live.APIVersions = api.VersionsSince(environment.Saved.APIVersions)
	return environment.Saved.Outdated(live), nil
}
