package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	// These two shorten the start. docs/performance.md says by how much.
	_ "github.com/topoform/topoform/cmd/topoform/internal/hugepages"
	_ "github.com/topoform/topoform/cmd/topoform/internal/lategc"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/mask"
)

const (
	exitFindings = 1
	exitError    = 2
)

// errFindings ends a command that has printed differences or findings.
var errFindings = errors.New("there are differences or findings")

func main() {
	os.Exit(execute(os.Args[1:]))
}

func execute(args []string) int {
	// client-go logs what it also returns as errors.
	klog.SetLogger(logr.Discard())
	log.SetFlags(0) // Helm's loader warns of requirements.yaml there.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal has asked for a clean stop, a second one kills.
	context.AfterFunc(ctx, stop)

	root := newRootCommand()
	root.SetArgs(args)
	switch err := parallel.Catch(func() error { return root.ExecuteContext(ctx) }); {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
		return exitFindings
	default:
		fmt.Fprintln(os.Stderr, "Error:", mask.URLs(explain(err, ctx.Err() != nil)))
		return exitError
	}
}
