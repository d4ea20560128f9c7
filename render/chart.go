package render

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/render/internal/instrument"
	"github.com/topoform/topoform/render/remote"
)

// Chart is a chart's files. It can be rendered many times, and concurrently.
type Chart struct {
	root      *folder
	warnings  []string
	digest    func() string
	parse     func() error
	templates *templateCache
	served    parallel.Once[chart.CRD, []string]
}

// Load reads a chart, and for a folder the dependencies that it lacks. Its values and templates are not
// parsed until it is rendered.
func Load(ctx context.Context, source Source) (*Chart, error) {
	l := &chartLoader{}
	root, err := l.load(ctx, source, 0)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", remote.Redacted(source.Chart), err)
	}
	c := &Chart{root: root, warnings: l.warnings, digest: sync.OnceValue(root.digest), templates: &templateCache{dialect: instrument.Chart}}
	c.parse = sync.OnceValue(func() error {
		// Those of subcharts wait until they are known to be enabled.
		go parallel.Catch(func() error { //nolint:errcheck // Reading the same template again fails the same way.
			for _, file := range root.Templates {
				c.templates.read(file)
			}
			return nil
		})
		return root.parse()
	})
	return c, nil
}

// Name returns the name in Chart.yaml.
func (c *Chart) Name() string { return c.root.Metadata.Name }

// Version returns the version in Chart.yaml.
func (c *Chart) Version() string { return c.root.Metadata.Version }

// AppVersion returns the appVersion in Chart.yaml.
func (c *Chart) AppVersion() string { return c.root.Metadata.AppVersion }

// Digest changes whenever any file of the chart or of its subcharts does.
func (c *Chart) Digest() string { return c.digest() }

func (f *folder) digest() string {
	hash := sha256.New()
	for folder := range f.all {
		fmt.Fprintln(hash, len(folder.files), len(folder.subcharts))
		for _, file := range folder.files {
			fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
			hash.Write(file.Data)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
