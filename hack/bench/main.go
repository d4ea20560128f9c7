// Bench times topoform beside Helm 3 and Helm 4, as whole processes on one local control plane.
// Run it with `make bench`. docs/performance.md gives the method.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// bench is one run.
type bench struct {
	// dir holds the programs that were built, and the home directory of those that are timed.
	dir    string
	corpus string
	runs   int
	// only picks charts by a part of their names.
	only    string
	tools   [3]tool
	cluster *testcluster.Cluster
	report  report
}

// row is a part of the run that can be picked.
type row struct {
	name    string
	measure func(*bench, context.Context) error
	offline bool
}

// Those that need no control plane come first, so that none is running beside them.
func rows() []row {
	return []row{
		{"render", (*bench).render, true},
		{"golden", (*bench).golden, true},
		{"apply", (*bench).apply, false},
		{"latency", (*bench).latency, false},
		{"commands", (*bench).commands, false},
		{"api", (*bench).api, false},
		{"operator", (*bench).operator, false},
		{"scale", (*bench).scale, false},
	}
}

func main() {
	log.SetFlags(0)
	klog.SetLogger(logr.Discard())
	var names []string
	for _, row := range rows() {
		names = append(names, row.name)
	}
	b := &bench{corpus: os.Getenv("TOPOFORM_CORPUS")}
	picked := flag.String("rows", "", "run only these, of "+strings.Join(names, ","))
	flag.StringVar(&b.only, "charts", "", "in the rows render and apply, take only charts whose name holds this")
	flag.IntVar(&b.runs, "runs", 3, "runs of each measurement, whose median is reported")
	flag.Parse()

	selected := strings.Split(cmp.Or(*picked, strings.Join(names, ",")), ",")
	for _, name := range selected {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no row %q; %s", name, text.Suggest(name, names))
		}
	}
	err := b.run(selected)
	if len(b.report.tables) > 0 {
		fmt.Print(b.report.markdown())
	}
	if err != nil {
		log.Fatal(err)
	}
	if *picked != "" || b.only != "" || b.corpus == "" {
		log.Printf("%s is left as it is: that takes every row and TOPOFORM_CORPUS", page)
	} else if err := b.report.publish(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(selected []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "topoform-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.findTools(ctx); err != nil {
		return err
	}
	for _, row := range rows() {
		if !slices.Contains(selected, row.name) {
			continue
		}
		start := time.Now()
		if !row.offline && b.cluster == nil {
			if b.cluster, err = testcluster.Launch(testcluster.Options{}); err != nil {
				return err
			}
			defer b.cluster.Close()
			if err := b.warmUp(ctx); err != nil {
				return err
			}
		}
		if err := row.measure(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		log.Printf("%s: measured in %s", row.name, time.Since(start).Round(time.Second))
	}
	return nil
}
