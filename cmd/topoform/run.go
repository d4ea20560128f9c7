package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/operator"
	"github.com/topoform/topoform/release"
)

// operatorGCPercent trades a little time in each render for memory, which an operator holds for months.
const operatorGCPercent = 50

func newRunCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run -c FILE|oci://…",
		Short: "Keep a release file or a bundle applied, as an operator",
		Long: `Apply the releases of a file or a bundle, repair drift, and follow the files, the bundle's tag and the
cluster's facts. If new inputs do not load, the operator keeps using the last good ones.

When the cluster's topology changes, as from one node to three, the operator exits with status 0, and the
next process renders for the new topology. Run it under something that restarts it, as 'topoform operator
install' does. Its Lease, Events and state are in the namespace of -n, and so are releases that name no
namespace. If RELEASE_VERSION is set, the operator reports it as its version.`,
		Example: `  # From a workstation, with health checks and metrics
  topoform run -c topoform.yaml -n topoform --listen 127.0.0.1:8080

  # Follow a tag, and take only signed bundles
  topoform run -c oci://registry.example.com/platform/fleet:stable -e edge --interval 5m --verify-key cosign.pub`,
		Args: cobra.NoArgs,
	}
	var (
		holds    = operator.DefaultHolds()
		options  = operator.Options{Holds: &holds}
		level    slog.Level
		interval time.Duration
		packed   string
	)
	flags := cmd.Flags()
	files := addFileFlags(cmd, g)
	flags.StringVar(&options.Name, "name", operator.DefaultName, "name of the Lease that this operator's replicas share")
	flags.StringVar(&options.Listen, "listen", "", "address for /healthz, /readyz and /metrics, such as :8080")
	flags.DurationVar(&holds.Up, "hold-up", holds.Up, "how long a larger node count must last before the topology follows it")
	flags.DurationVar(&holds.Down, "hold-down", holds.Down, "how long a smaller node count must last before the topology follows it, and any count before a quorum does")
	flags.DurationVar(&interval, "interval", operator.DefaultInterval, "longest time between two polls of a bundle's tag")
	flags.StringVar(&packed, "packed", "", "read a release file that 'topoform operator install' has packed, instead of -c")
	cmd.MarkFlagsMutuallyExclusive("config", "packed")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case files.config == "" && packed == "":
			return usageError(cmd, errors.New("give a release file with -c"))
		case holds.Up < 0 || holds.Down < 0:
			return usageError(cmd, errors.New("a hold cannot be negative"))
		case interval <= 0 || flags.Changed("interval") && !bundle.IsReference(files.config):
			return usageError(cmd, errors.New("--interval takes a time above zero, and is for a bundle: -c oci://…"))
		}
		options.Environment, err = files.environment()
		if err != nil {
			return err
		}
		switch {
		case packed != "": // This is the user's own release file, so it is trusted more than a bundle from a registry.
			options.Source = operator.Bundle{Location: packed, Interval: time.Second, AllowEnv: []string{"*"}, AllowPostRenderer: true, AllowSOPS: true}
		case bundle.IsReference(files.config):
			options.Source, err = bundleSource(&g.bundles, files.config, interval)
		default:
			options.Source, err = fileSource(g, files.config, options.Environment)
		}
		if err != nil {
			return err
		}
		client, err := g.connect()
		if err != nil {
			return err
		}
		// client-go would print warnings as plain text into the JSON log. Each apply already logs those for its
		// objects.
		client.Config.WarningHandler = rest.NoWarnings{}
		options.Cluster, err = cluster.New(client.Config)
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(operatorGCPercent)
		}
		options.Log = newOperatorLog(cmd.ErrOrStderr(), level)
		options.Namespace = g.namespace()
		options.Version = cmp.Or(os.Getenv("RELEASE_VERSION"), version())
		return operator.Run(cmd.Context(), options)
	}
	return cmd
}

// bundleSource checks the address and the key file now, so that a mistake stops the operator at its start. It sends no
// request.
func bundleSource(flags *bundleFlags, location string, interval time.Duration) (operator.Source, error) {
	_, addressErr := flags.registry(location)
	_, keyErr := flags.keys()
	return operator.Bundle{
		Location: location, Interval: interval, Access: registryAccess(flags.flags), KeyFile: flags.keyFile,
		AllowEnv: flags.trust.Variables, AllowPostRenderer: flags.trust.PostRenderer, AllowSOPS: flags.trust.SOPS,
	}, errors.Join(addressErr, keyErr)
}

// fileSource also selects the release file's kubeContext. It ignores a file that does not load, because the operator
// can still repair its releases.
func fileSource(g *globals, path, environment string) (operator.Source, error) {
	source := operator.File{Path: path}
	if g.isInPod() {
		return source, nil
	}
	file, err := release.LoadFile(path)
	if err == nil {
		file, err = file.In(environment)
	}
	if err == nil {
		if err := g.useEnvironment(file); err != nil {
			return nil, err
		}
	}
	source.Check = g.refuseOtherContexts()
	return source, nil
}

// isInPod reports whether the process runs in a pod with no kubeconfig, where a kubeContext has no meaning.
func (g *globals) isInPod() bool {
	raw, _ := g.clientConfig().RawConfig()
	return len(raw.Contexts) == 0 && os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}

// refuseOtherContexts returns a check that refuses a later version of the release file if it names another kubeContext
// than the connected one.
func (g *globals) refuseOtherContexts() func(*release.File) error {
	raw, _ := g.clientConfig().RawConfig()
	chosen, connected := g.overrides.CurrentContext != "", cmp.Or(g.context(), raw.CurrentContext)
	return func(file *release.File) error {
		if chosen || file.KubeContext == "" || file.KubeContext == connected {
			return nil
		}
		return fmt.Errorf("the release file is for the context %s, and this operator has connected to %s; start it again with --kube-context",
			file.KubeContext, connected)
	}
}

func newOperatorLog(w io.Writer, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewJSONHandler(w, options))
	if isTerminal(w) {
		log = slog.New(slog.NewTextHandler(w, options))
	}
	klog.SetSlogLogger(log) // client-go reports the errors of watches and elections only through klog.
	return log
}
