package main

import (
	"io"
	"os"
	"runtime"
	"testing"
)

func TestColorIsOnlyForATerminalThatWantsIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it opens a terminal as Linux does")
	}
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	for _, test := range []struct {
		to                   io.Writer
		term, noColor, force string
		want                 bool
	}{
		{terminal, "xterm", "", "", true},
		{terminal, "xterm", "1", "", false},
		{terminal, "dumb", "", "", false},
		{io.Discard, "xterm", "", "", false},
		{io.Discard, "xterm", "", "1", true},
		{io.Discard, "xterm", "", "0", false},
		{io.Discard, "xterm", "1", "1", false},
	} {
		t.Setenv("TERM", test.term)
		t.Setenv("CLICOLOR_FORCE", test.force)
		t.Setenv("NO_COLOR", test.noColor)
		if got := wantsColor(test.to); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
