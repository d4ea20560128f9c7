package main

import (
	"bytes"
	"os/exec"
	"syscall"
	"testing"
)

func TestCheckStopsOnSIGTERM(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "topoform", "check", "-")
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		// More than a pipe holds, so it is reading by now. The input never ends.
		_, err = input.Write(bytes.Repeat([]byte("#\n"), 1<<20))
	}
	if err == nil {
		err = cmd.Process.Signal(syscall.SIGTERM)
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitError {
		t.Errorf("got %v", err)
	}
}
