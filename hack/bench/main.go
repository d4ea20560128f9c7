package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// bench holds the settings, programs and results of one run.
type bench struct {
	// dir holds the programs and the generated inputs. It is also the home directory of each timed process.
	dir    string
	corpus string
	runs   int
	// chartFilter limits the rows that time one chart at a time to the charts whose names contain it.
	chartFilter string
	// tuning selects the part of the corpus that is for profiling, in place of the part that is reported.
	tuning bool

	tools   [3]tool
	cluster *testcluster.Cluster
	report  report
	// unrelatedCRDs counts the CRDs that addUnrelatedCRD has made, so that each gets a new API group.
	unrelatedCRDs int
}

// row is a part of the benchmark that can run alone.
type row struct {
	name         string
	measure      func(*bench, context.Context) error
	needsCluster bool
	needsCorpus  bool
}

// rows lists the offline rows first, so that no control plane competes with them for the processor.
func rows() []row {
	return []row{
		{name: "render", measure: (*bench).timeRender},
		{name: "golden", measure: (*bench).timeGolden},
		{name: "estate-render", measure: (*bench).timeEstateRender, needsCorpus: true},
		{name: "environments", measure: (*bench).timeEnvironments, needsCorpus: true},
		{name: "estate-apply", measure: (*bench).timeEstateApply, needsCluster: true, needsCorpus: true},
		{name: "first-apply", measure: (*bench).timeFirstApply, needsCluster: true, needsCorpus: true},
		{name: "unchanged", measure: (*bench).timeUnchangedApply, needsCluster: true, needsCorpus: true},
		{name: "lifecycle", measure: (*bench).timeLifecycle, needsCluster: true},
		{name: "latency", measure: (*bench).timeLatency, needsCluster: true},
		{name: "commands", measure: (*bench).timeCommands, needsCluster: true},
		{name: "api", measure: (*bench).timeAPI, needsCluster: true},
		{name: "operator", measure: (*bench).timeOperator, needsCluster: true},
		{name: "scale", measure: (*bench).timeScale, needsCluster: true},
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
	picked := flag.String("rows", "", "run only these rows, out of "+strings.Join(names, ","))
	flag.StringVar(&b.chartFilter, "charts", "", "in rows that time single charts, take only those whose names contain this text")
	flag.IntVar(&b.runs, "runs", 3, "how often to take each measurement; the median is reported")
	flag.BoolVar(&b.tuning, "tune", false, "choose charts from the part of the corpus that is for tuning, not the part that is reported")
	flag.StringVar(&b.dir, "keep", "", "work in this new directory and keep it, to profile the generated inputs afterwards")
	flag.Parse()

	selected := strings.Split(cmp.Or(*picked, strings.Join(names, ",")), ",")
	for _, name := range selected {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no row %q; %s", name, text.Suggest(name, names))
		}
	}
	err := b.run(selected)
	if len(b.report.tables) > 0 {
		fmt.Print(b.report.markdown(b.report.tables))
	}
	if err != nil {
		log.Fatal(err)
	}
	complete := *picked == "" && b.chartFilter == "" && !b.tuning && b.corpus != ""
	if !complete {
		log.Printf("%s was not updated. That takes a run of every row, with TOPOFORM_CORPUS set.", page)
		return
	}
	if err := b.report.publish(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(selected []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cleanUp, err := b.makeDirectory()
	if err != nil {
		return err
	}
	defer cleanUp()
	if err := b.findTools(ctx); err != nil {
		return err
	}
	for _, row := range rows() {
		if !slices.Contains(selected, row.name) {
			continue
		}
		if row.needsCorpus && b.corpus == "" {
			log.Printf("%s: skipped, because TOPOFORM_CORPUS is not set", row.name)
			continue
		}
		start := time.Now()
		if row.needsCluster && b.cluster == nil {
			b.cluster, err = testcluster.Launch(testcluster.Options{})
			if err != nil {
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

// makeDirectory creates b.dir, and returns a function that removes it unless -keep named it.
func (b *bench) makeDirectory() (cleanUp func(), err error) {
	if b.dir == "" {
		b.dir, err = os.MkdirTemp("", "topoform-bench-")
		return func() { _ = os.RemoveAll(b.dir) }, err
	}
	b.dir, err = filepath.Abs(b.dir)
	if err != nil {
		return nil, err
	}
	return func() {}, os.Mkdir(b.dir, 0o750)
}
