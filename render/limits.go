package render

import "time"

// The limits are far above what real charts need. docs/limits.md states them.
const (
	mebibyte = 1 << 20

	maxChartBytes   = 100 * mebibyte
	maxChartFiles   = 20_000
	maxChartNesting = 16

	maxRenderedBytes = 128 * mebibyte
	maxDocuments     = 50_000
	maxRenderTime    = time.Minute
	maxRenderMemory  = 512 * mebibyte
	maxCallDepth     = 1000
	maxSteps         = 2_000_000
	maxListLength    = 1_000_000
)
