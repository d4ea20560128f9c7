// Package limit holds the limits on a chart, and an error for each. The limits are far above what real charts need.
// docs/limits.md lists them for users.
package limit

import (
	"fmt"
	"time"
)

// Mebibyte is the unit of the limits on size.
const Mebibyte = 1 << 20

// The limits on a chart's files.
const (
	ChartBytes   = 100 * Mebibyte
	ChartFiles   = 20_000
	ChartNesting = 16
)

// The limits on one run of a chart's templates.
const (
	RenderedBytes  = 64 * Mebibyte
	Documents      = 50_000
	RenderTime     = time.Minute
	HeldBytes      = 200 * Mebibyte
	IncludeDepth   = 1000
	TemplateDepth  = 10_000
	Steps          = 4_000_000
	ListLength     = 1_000_000
	ValueDepth     = 1000
	ValueEntries   = 10_000_000
	GeneratorCalls = 100_000
)

// Error is returned for a chart that exceeds a limit.
type Error struct {
	what  string
	limit int
	unit  string
}

func (e Error) Error() string {
	return fmt.Sprintf("%s than the limit of %d %s", e.what, e.limit, e.unit)
}

// There is an error for each limit.
var (
	ErrChartBytes     error = Error{"with its subcharts unpacked, it is larger", ChartBytes / Mebibyte, "MiB"}
	ErrChartFiles     error = Error{"with its subcharts, it holds more", ChartFiles, "files"}
	ErrChartNesting   error = Error{"subcharts are nested deeper", ChartNesting, "levels"}
	ErrRenderedBytes  error = Error{"it renders more", RenderedBytes / Mebibyte, "MiB"}
	ErrDocuments      error = Error{"the chart renders more", Documents, "objects"}
	ErrRenderTime     error = Error{"rendering takes longer", int(RenderTime / time.Second), "seconds"}
	ErrHeldBytes      error = Error{"rendering takes more memory", HeldBytes / Mebibyte, "MiB; look for a loop without end"}
	ErrIncludeDepth   error = Error{"include and tpl are nested deeper", IncludeDepth, "calls; look for one that calls itself"}
	ErrTemplateDepth  error = Error{"templates are nested deeper", TemplateDepth, "calls; look for one that calls itself"}
	ErrSteps          error = Error{"rendering takes more iterations and calls", Steps, "steps; look for a loop without end"}
	ErrListLength     error = Error{"the list would be longer", ListLength, "entries"}
	ErrGeneratorCalls error = Error{"the chart generates more", GeneratorCalls, "random values"}
	ErrEndlessValue   error = Error{"it prints, copies or compares a value that holds itself, or is nested deeper", ValueDepth, "levels"}
)
