package golden

import (
	"context"
	"os"
	"strings"
)

// UpdateVariable is the environment variable that, set to 1, makes [Test] rewrite the golden files.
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
		_ = report.Print(&text, Plain) // a Builder cannot fail
		t.Errorf("%s:\n%sIf this is meant, run the test again with %s=1.", releaseFile, &text, UpdateVariable)
	}
}
