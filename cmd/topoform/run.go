package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/operator"
)

// operatorGCPercent trades a little time in each render for memory, which an operator holds for months.
const operatorGCPercent = 50

func newRunCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run -c FILE",
		Short: "Keep a release file applied, as an operator",
		Long: `Apply the releases of a file, repair drift, and follow the files and the cluster's facts.

When a pool's mode changes the operator exits with status 0, and the next process renders for the new
topology: run it under something that restarts it, such as the chart builtin:operator.
Its Lease, Events and state are in the namespace of -n, as are releases that name none.
RELEASE_VERSION, where set, is the version that it reports.`,
		Example: `  # From a workstation, with health checks and metrics
  topoform run -c topoform.yaml -n topoform --listen 127.0.0.1:8080`,
		Args: cobra.NoArgs,
	}
	var (
		options operator.Options
		level   slog.Level
	)
	flags := cmd.Flags()
	files := addFileFlags(cmd, g)
	flags.StringVar(&options.Name, "name", "topoform", "name of the Lease that this operator's replicas share")
	flags.StringVar(&options.Listen, "listen", "", "address for /healthz, /readyz and /metrics, such as :8080")
	flags.DurationVar(&options.HoldUp, "hold-up", operator.DefaultHoldUp, "how long more nodes must last to raise a mode")
	flags.DurationVar(&options.HoldDown, "hold-down", operator.DefaultHoldDown, "how long fewer nodes must last to lower a mode, and any count to change a quorum")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.File = files.config
		if options.HoldUp < 0 || options.HoldDown < 0 {
			return usageError(cmd, errors.New("a hold cannot be negative"))
		}
		if _, err := files.one(cmd.Context()); err != nil {
			return err
		}
		client, err := g.connect()
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(operatorGCPercent)
		}

		logging := &slog.HandlerOptions{Level: level}
		options.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), logging))
		if isTerminal(cmd.ErrOrStderr()) {
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), logging))
		}
		// A watch or an election has no other way to tell of its errors.
		klog.SetSlogLogger(options.Log)
		// Each apply logs the warnings about its own objects, and plain text would break the log's format.
		client.Config.WarningHandler = rest.NoWarnings{}
		if options.Cluster, err = cluster.New(client.Config); err != nil {
			return err
		}
		options.Namespace, options.Version = g.namespace(), cmp.Or(os.Getenv("RELEASE_VERSION"), version())
		return operator.Run(cmd.Context(), options)
	}
	return cmd
}
