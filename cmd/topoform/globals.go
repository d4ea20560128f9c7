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

// globals holds what all commands share: which cluster to connect to, as which user, and in which namespace.
type globals struct {
	flags      *pflag.FlagSet
	debug      bool
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	// fileContext is the kubeContext of a release file, which --kube-context overrides.
	fileContext string
	bundles     bundleFlags
	// environment is the one that -e names. A command refuses any cluster other than the one in its saved facts.
	environment release.Environment
}

func (g *globals) register(root *cobra.Command) {
	g.flags = root.PersistentFlags()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if g.debug {
			klog.SetSlogLogger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelDebug})))
		}
		return g.readPluginNamespace()
	}

	flags, o := g.flags, &g.overrides
	flags.BoolVar(&g.debug, "debug", false, "log what the client library does, and the stack of any panic")
	flags.StringVarP(&o.Context.Namespace, "namespace", "n", "", "namespace of the release (default: the kubeconfig context's)")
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
		case "rollback-on-failure": // Helm 4's spelling
			name = "atomic"
		}
		return pflag.NormalizedName(name)
	})
}

// context returns the kubeconfig context that was asked for, or "" for the current one.
func (g *globals) context() string {
	return cmp.Or(g.overrides.CurrentContext, os.Getenv("HELM_KUBECONTEXT"), g.fileContext)
}

// namesCluster reports whether a flag, a variable of Helm's or the release file says which cluster to use. Otherwise it
// is whichever one the current context points at.
func (g *globals) namesCluster() bool {
	return g.context() != "" || g.kubeconfig != "" || g.effectiveOverrides().ClusterInfo.Server != ""
}

// effectiveOverrides returns the connection flags. A flag that is not given is read from Helm's environment variable,
// which is also how Helm passes its own flags to a plugin.
func (g *globals) effectiveOverrides() *clientcmd.ConfigOverrides {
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
func (g *globals) clientConfig() clientcmd.ClientConfig {
	return g.clientConfigWith(g.effectiveOverrides())
}

func (g *globals) clientConfigWith(overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = g.kubeconfig
	rules.MigrationRules = nil // Migrating an old kubeconfig would write to the home directory.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// namespace returns the namespace of -n, of the kubeconfig context or of the pod that topoform runs in, or else
// "default". It ignores a broken kubeconfig, since some commands need none; connect reports that.
func (g *globals) namespace() string {
	namespace, _, _ := g.clientConfig().Namespace()
	return cmp.Or(g.effectiveOverrides().Context.Namespace, namespace, "default")
}

// connect returns a client for the chosen cluster. It sends no request.
func (g *globals) connect() (*cluster.Client, error) {
	if err := g.checkBundlesContext(); err != nil {
		return nil, err
	}
	config, err := g.clientConfig().ClientConfig()
	if err != nil {
		return nil, g.explainKubeconfigError(err)
	}
	// client-go ignores these overrides when it uses a pod's service account. --kube-as-user would then silently act
	// with all of the pod's permissions.
	given := g.effectiveOverrides()
	config.ServerName = cmp.Or(given.ClusterInfo.TLSServerName, config.ServerName)
	config.Impersonate.UserName = cmp.Or(given.AuthInfo.Impersonate, config.Impersonate.UserName)
	if groups := given.AuthInfo.ImpersonateGroups; len(groups) > 0 {
		config.Impersonate.Groups = groups
	}
	config.UserAgent = "topoform/" + version()
	config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	return cluster.New(config)
}

// explainKubeconfigError says how to configure a cluster if there is none, and suggests a context for a misspelt one.
func (g *globals) explainKubeconfigError(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig and --kube-context " +
			"(render, check and golden work without one)")
	}
	known := g.contextNames()
	if wanted := g.context(); wanted != "" && len(known) > 0 && !slices.Contains(known, wanted) {
		err = fmt.Errorf("%w; %s", err, text.Suggest(wanted, known))
	}
	return fmt.Errorf("reading the kubeconfig: %w", err)
}

// contextNames lists the kubeconfig's contexts, or none if it cannot be read.
func (g *globals) contextNames() []string {
	config, _ := g.clientConfig().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts))
}
