package load

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/render/internal/limit"
)

// allowance counts what a chart holds, so that archives inside archives share one limit.
type allowance struct{ files, bytes int }

func (a *allowance) add(size int) error {
	if a.files++; a.files > limit.ChartFiles {
		return limit.ErrChartFiles
	}
	if a.bytes += size; a.bytes > limit.ChartBytes {
		return limit.ErrChartBytes
	}
	return nil
}

// unpack leaves it to Helm to refuse paths that lead out of the chart.
func (a *allowance) unpack(archive []byte) ([]*loader.BufferedFile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, errors.New("this is not a chart archive; give a chart's folder or its .tgz")
	}
	// Helm counts only the content of files, so it would read millions of empty ones.
	const bestCompression = 1032
	if room := int64(limit.ChartBytes - a.bytes); int64(len(archive))*bestCompression > room {
		if size, _ := io.CopyN(io.Discard, unzipped, room+1); size > room {
			return nil, limit.ErrChartBytes
		}
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	for _, file := range files {
		if err := a.add(len(file.Data)); err != nil {
			return nil, err
		}
	}
	return files, err
}
