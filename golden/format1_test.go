package golden_test

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/golden"
)

// Users have committed values that were drawn like these. It does not use golden.Test, which could update them.
func TestValuesDrawnByFormat1StayTheSame(t *testing.T) {
	report, err := golden.Run(t.Context(), "testdata/format-1/topoform.yaml", golden.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if report.Failed() {
		var text strings.Builder
		_ = report.Print(&text, golden.Plain)
		t.Error(&text)
	}
}
