package golden_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/topoform/topoform/golden"
)

// TOPOFORM_BENCH_RELEASES names another release file, whose golden files must be current.
func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		report, err := golden.Run(b.Context(), cmp.Or(os.Getenv("TOPOFORM_BENCH_RELEASES"), builtin), golden.Options{})
		if err != nil || report.Failed() {
			b.Fatal(report, err)
		}
	}
}
