//go:build unix

// Stopwatch runs a program with its output discarded, and prints its wall time and CPU time in
// nanoseconds and its peak memory in bytes.
//
// It is a separate, small program because Linux counts the memory of the parent towards the peak of its child.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	err := cmd.Run()
	wall := time.Since(start)
	if cmd.ProcessState == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(127)
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	fmt.Println(int64(wall), int64(state.UserTime()+state.SystemTime()), peak)
	os.Exit(state.ExitCode())
}
