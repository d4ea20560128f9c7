package golden

import (
	"context"
	"os"
	"strings"
)

// UpdateVariable names an environment variable. If it is set to 1, [Test] rewrites the golden files.
const UpdateVariable = "TOPOFORM_UPDATE_GOLDEN"

// T is the part of *testing.T that [Test] uses.
type T interface {
	Context() context.Context
	Errorf(format string, args ...any)
	Helper()
}

// Test fails the test unless the releases of a release file match their golden files. With no names it
// compares all of them.
func Test(t T, releaseFile string, releases ...string) {
	t.Helper()
	report, err := Run(t.Context(), releaseFile, Options{Releases: releases, Update: os.Getenv(UpdateVariable) == "1"})
	if err != nil {
		t.Errorf("%v", err)
	} else if report.Failed() {
		var text strings.Builder
		_ = report.Print(&text, Plain) // Writing to a Builder cannot fail.
		t.Errorf("%s:\n%sIf these changes are intended, run the test again with %s=1.", releaseFile, &text, UpdateVariable)
	}
}
