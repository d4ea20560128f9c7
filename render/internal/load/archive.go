package load

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/render/internal/limit"
)

// sizeCounter counts the files and bytes of a chart with all its subcharts, so that nested archives share one limit.
type sizeCounter struct{ files, bytes int }

// add counts one file or directory.
func (c *sizeCounter) add(size int) error {
	c.files++
	c.bytes += size
	switch {
	case c.files > limit.ChartFiles:
		return limit.ErrChartFiles
	case c.bytes > limit.ChartBytes:
		return limit.ErrChartBytes
	}
	return nil
}

// unpack returns the files of an archive, and counts them. Helm's loader refuses paths that lead out of the chart.
func (c *sizeCounter) unpack(archive []byte) ([]*loader.BufferedFile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, errors.New("this is not a chart archive; give a chart's directory or its .tgz")
	}
	// Helm limits only the content of files, so it would read millions of empty ones. Measure the whole tar stream
	// first, unless the archive is too small to exceed the limit even at gzip's best ratio.
	const bestCompression = 1032
	if remaining := int64(limit.ChartBytes - c.bytes); int64(len(archive))*bestCompression > remaining {
		if size, _ := io.CopyN(io.Discard, unzipped, remaining+1); size > remaining {
			return nil, limit.ErrChartBytes
		}
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	for _, file := range files {
		if err := c.add(len(file.Data)); err != nil {
			return nil, err
		}
	}
	return files, err
}
