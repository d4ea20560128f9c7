package main

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { keyboard.Close() })
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestConfirmTakesOnlyAYesFromATerminal(t *testing.T) {
	agrees := func(to, from *os.File, answer string) bool {
		cmd := &cobra.Command{}
		cmd.SetIn(from)
		cmd.SetErr(io.Discard)
		fmt.Fprint(to, answer)
		return confirmOnTerminal(t.Context(), cmd) == nil
	}
	const endOfFile = "\x04"
	for answer, want := range map[string]bool{"yes\n": true, "no\n": false, "\n": false, endOfFile: false} {
		keyboard, terminal := openTerminal(t)
		if agrees(keyboard, terminal, answer) != want {
			t.Errorf("%q is taken for %t", answer, !want)
		}
	}
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	defer to.Close()
	if agrees(to, from, "yes\n") {
		t.Error("a pipe may agree")
	}
}
