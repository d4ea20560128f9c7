package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The credential plugins that kubectl has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/release"
)

// globals holds the flags of every command: which cluster, as whom, and in which namespace.
type globals struct {
	flags      *pflag.FlagSet
	debug      bool
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	// fileContext is the kubeContext of a release file, which --kube-context overrides.
	fileContext string
	bundles     bundleFlags
	// environment is that of the release file, whose cluster a command must be talking to.
	environment release.Environment
}

func (g *globals) register(root *cobra.Command) {
	flags, o := root.PersistentFlags(), &g.overrides
	g.flags, root.PersistentPreRunE = flags, func(cmd *cobra.Command, _ []string) error {
		if g.debug {
			klog.SetSlogLogger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelDebug})))
		}
		return g.readPluginNamespace()
	}
	flags.BoolVar(&g.debug, "debug", false, "log what the client library does, and the stack of any panic")
	flags.StringVarP(&o.Context.Namespace, "namespace", "n", "", "namespace (default: that of the kubeconfig context)")
	flags.StringVar(&g.kubeconfig, "kubeconfig", "", "path to the kubeconfig file")
	flags.StringVar(&o.CurrentContext, "kube-context", "", "kubeconfig context to use")
	flags.StringVar(&o.ClusterInfo.Server, "kube-apiserver", "", "address of the apiserver")
	flags.StringVar(&o.ClusterInfo.CertificateAuthority, "kube-ca-file", "", "CA bundle that verifies the apiserver")
	flags.StringVar(&o.ClusterInfo.TLSServerName, "kube-tls-server-name", "", "name to expect in the apiserver's certificate")
	flags.BoolVar(&o.ClusterInfo.InsecureSkipTLSVerify, "kube-insecure-skip-tls-verify", false, "do not verify the apiserver's certificate")
	flags.StringVar(&o.AuthInfo.Token, "kube-token", "", "bearer token for the apiserver")
	flags.StringVar(&o.AuthInfo.Impersonate, "kube-as-user", "", "user to impersonate")
	flags.StringArrayVar(&o.AuthInfo.ImpersonateGroups, "kube-as-group", nil, "group to impersonate; repeatable")

	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		switch name {
		case "context": // kubectl's spelling
			name = "kube-context"
		case "rollback-on-failure": // Helm 4's
			name = "atomic"
		}
		return pflag.NormalizedName(name)
	})
}

// context returns the kubeconfig context that was asked for, or "" for the current one.
func (g *globals) context() string {
	return cmp.Or(g.overrides.CurrentContext, os.Getenv("HELM_KUBECONTEXT"), g.fileContext)
}

// settings returns the flags. Helm's variables stand in for them, as they do in Helm; they are also how Helm
// hands its flags to a plugin.
func (g *globals) settings() *clientcmd.ConfigOverrides {
	o := g.overrides
	o.CurrentContext = g.context()
	for variable, flag := range map[string]*string{
		"HELM_NAMESPACE":           &o.Context.Namespace,
		"HELM_KUBEAPISERVER":       &o.ClusterInfo.Server,
		"HELM_KUBECAFILE":          &o.ClusterInfo.CertificateAuthority,
		"HELM_KUBETLS_SERVER_NAME": &o.ClusterInfo.TLSServerName,
		"HELM_KUBETOKEN":           &o.AuthInfo.Token,
		"HELM_KUBEASUSER":          &o.AuthInfo.Impersonate,
	} {
		*flag = cmp.Or(*flag, os.Getenv(variable))
	}
	if groups := os.Getenv("HELM_KUBEASGROUPS"); groups != "" && o.AuthInfo.ImpersonateGroups == nil {
		o.AuthInfo.ImpersonateGroups = strings.Split(groups, ",")
	}
	if !g.flags.Changed("kube-insecure-skip-tls-verify") {
		o.ClusterInfo.InsecureSkipTLSVerify, _ = strconv.ParseBool(os.Getenv("HELM_KUBEINSECURE_SKIP_TLS_VERIFY"))
	}
	return &o
}

// clientConfig finds the cluster as kubectl does.
func (g *globals) clientConfig() clientcmd.ClientConfig { return g.clientConfigWith(g.settings()) }

func (g *globals) clientConfigWith(overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = g.kubeconfig
	rules.MigrationRules = nil // They would write to the home directory.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// namespace returns that of -n, of the kubeconfig context or of the pod that we run in, or else "default".
// A broken kubeconfig is left for connect to report, since some commands need none.
func (g *globals) namespace() string {
	namespace, _, _ := g.clientConfig().Namespace()
	return cmp.Or(g.settings().Context.Namespace, namespace, "default")
}

// connect returns a client for the chosen cluster. It sends no request.
func (g *globals) connect() (*cluster.Client, error) {
	if err := g.checkBundlesContext(); err != nil {
		return nil, err
	}
	loader := g.clientConfig()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig and --kube-context " +
			"(render, check and golden work without one)")
	} else if err != nil {
		if raw, _ := loader.RawConfig(); g.context() != "" && len(raw.Contexts) > 0 && raw.Contexts[g.context()] == nil {
			err = fmt.Errorf("%w; %s", err, text.Suggest(g.context(), slices.Sorted(maps.Keys(raw.Contexts))))
		}
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// For a pod's own credentials client-go ignores these, and would act with all of the pod's rights.
	given := g.settings()
	config.ServerName = cmp.Or(given.ClusterInfo.TLSServerName, config.ServerName)
	config.Impersonate.UserName = cmp.Or(given.AuthInfo.Impersonate, config.Impersonate.UserName)
	if groups := given.AuthInfo.ImpersonateGroups; len(groups) > 0 {
		config.Impersonate.Groups = groups
	}
	config.UserAgent = "topoform/" + version()
	config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	return cluster.New(config)
}
