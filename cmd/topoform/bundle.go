package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/remote"
)

// takesNoBundle is the annotation of a command whose -c must be a local file.
const takesNoBundle = "takes-no-bundle"

// bundleFlags say how to reach the bundle that -c names, and what the bundle is allowed to do.
type bundleFlags struct {
	trust   bundle.Trust
	keyFile string

	// flags belong to the running command. opened is set once its bundle has been pulled and unpacked.
	flags  *pflag.FlagSet
	opened *bundle.Bundle
}

// register adds the flags to cmd and to every subcommand that has -c, so that a new command gets them automatically.
func (b *bundleFlags) register(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		b.register(child)
	}
	flags, run := cmd.Flags(), cmd.RunE
	if flags.Lookup("config") == nil || cmd.Annotations[takesNoBundle] != "" {
		return
	}
	flags.Lookup("config").Usage = "release file, or the oci:// address of a bundle"
	flags.StringVar(&b.keyFile, "verify-key", "", "take only a bundle that cosign has signed with this public key")
	flags.StringSliceVar(&b.trust.Variables, "allow-env", nil, "let a bundle read this environment variable, or SITE_* for many; repeatable")
	flags.BoolVar(&b.trust.PostRenderer, "allow-post-renderer", false, "let a bundle run its post-renderers")
	flags.BoolVar(&b.trust.SOPS, "allow-sops", false, "let your sops open a bundle's files, and contact the key services that they name")
	addRegistryFlags(flags)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b.flags = flags
		isBundle := bundle.IsReference(flags.Lookup("config").Value.String())
		// Fail rather than skip verification when the flag is empty, as with an unset shell variable, or when -c is not
		// a bundle.
		if flags.Changed("verify-key") && (b.keyFile == "" || !isBundle) {
			return usageError(cmd, errors.New("--verify-key takes the file of a public key, and is for a bundle: -c oci://…"))
		}
		if flags.Changed("save") && isBundle {
			return errors.New("a bundle cannot change; save the facts with the release file that it was made from, and push that")
		}
		err := run(cmd, args)
		if b.opened == nil {
			return err
		}
		defer b.opened.Close()
		return b.opened.Explain(err)
	}
}

// addRegistryFlags adds the registry flags, unless the command already has them for its charts.
func addRegistryFlags(flags *pflag.FlagSet) {
	if flags.Lookup("plain-http") == nil {
		flags.Bool("plain-http", false, "reach the bundle's registry without TLS")
	}
	if flags.Lookup("ca-file") == nil {
		flags.String("ca-file", "", "CA bundle that verifies the bundle's registry")
	}
}

// registryAccess reads whichever of Helm's authentication and TLS flags the command has.
func registryAccess(flags *pflag.FlagSet) remote.Access {
	given := func(name string) string {
		if flag := flags.Lookup(name); flag != nil {
			return flag.Value.String()
		}
		return ""
	}
	return remote.Access{
		Username: given("username"), Password: given("password"),
		CAFile: given("ca-file"), CertFile: given("cert-file"), KeyFile: given("key-file"),
		InsecureSkipTLSVerify: given("insecure-skip-tls-verify") == "true", PlainHTTP: given("plain-http") == "true",
	}
}

func (b *bundleFlags) registry(location string) (*bundle.Registry, error) {
	return bundle.NewRegistry(location, registryAccess(b.flags))
}

// keys returns the public keys of --verify-key, or nil without that flag.
func (b *bundleFlags) keys() (bundle.Keys, error) {
	if b.keyFile == "" {
		return nil, nil
	}
	data, err := text.ReadBytes(b.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--verify-key: %w", err)
	}
	keys, err := bundle.ParseKeys(data)
	if err != nil {
		return nil, fmt.Errorf("--verify-key %s: %w", b.keyFile, err)
	}
	return keys, nil
}

// pull fetches the bundle at an address, and verifies its signature if --verify-key is set.
func (b *bundleFlags) pull(ctx context.Context, location string) (*bundle.Artifact, error) {
	keys, err := b.keys()
	if err != nil {
		return nil, err
	}
	registry, err := b.registry(location)
	if err != nil {
		return nil, err
	}
	artifact, err := registry.Pull(ctx, "")
	if err == nil && keys != nil {
		err = registry.Verify(ctx, artifact.Digest(), keys)
	}
	if err != nil {
		return nil, err
	}
	return artifact, nil
}

// loadFile reads the release file or the bundle that -c names. Every command goes through it. A bundle is pulled only
// once, because its tag may move while the command runs.
func (g *globals) loadFile(ctx context.Context, config string) (*release.File, error) {
	if !bundle.IsReference(config) {
		return release.LoadFile(config)
	}
	if g.bundles.opened == nil {
		artifact, err := g.bundles.pull(ctx, config)
		if err != nil {
			return nil, err
		}
		g.bundles.opened, err = artifact.Open(g.bundles.trust)
		if err != nil {
			return nil, fmt.Errorf("bundle %s: %w", config, err)
		}
	}
	return g.bundles.opened.File, nil
}

// checkBundlesContext refuses a bundle whose kubeContext is not the current context, unless the user chose one.
// Following the kubeContext would let a bundle pick among the user's clusters, and ignoring it would apply the bundle
// to the wrong cluster.
func (g *globals) checkBundlesContext() error {
	if g.bundles.opened == nil || g.fileContext == "" || g.overrides.CurrentContext != "" || os.Getenv("HELM_KUBECONTEXT") != "" {
		return nil
	}
	if raw, _ := g.clientConfig().RawConfig(); raw.CurrentContext != g.fileContext { // connect reports a broken kubeconfig.
		return fmt.Errorf("the bundle is for the context %s, which is not the current one, and a bundle does not choose the cluster; choose with --kube-context", g.fileContext)
	}
	return nil
}
