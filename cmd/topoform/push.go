package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/feature/bundle"
)

func newPushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push -c FILE oci://HOST/PATH:TAG",
		Short: "Publish a release file with its values and charts as one bundle",
		Long: `Pack a release file, the files that it refers to and its locked charts into one OCI artifact. Render
every environment from that artifact, and push it if they all render. Encrypted files stay encrypted.

The same files always give the same digest. Standard output has only the bundle's address by digest.
Other commands accept that address, or the tag, as -c.`,
		Example: `  # Publish, and apply one environment from the registry alone
  topoform push -c topoform.yaml oci://registry.example.com/platform/fleet:stable
  topoform apply -c oci://registry.example.com/platform/fleet:stable -e edge`,
		Args: cobra.ExactArgs(1),
	}
	var config string
	flags := cmd.Flags()
	flags.VarP((*configFlag)(&config), "config", "c", "release file")
	flags.String("username", "", "user name for the registry")
	flags.String("password", "", "password for the registry")
	flags.Bool("insecure-skip-tls-verify", false, "do not verify the registry's certificate")
	addRegistryFlags(flags)
	cmd.Annotations = map[string]string{takesNoBundle: "true"}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if config == "" || bundle.IsReference(config) {
			return usageError(cmd, errors.New("give the release file to pack with -c, and the bundle's address as the argument"))
		}
		registry, err := bundle.NewRegistry(args[0], registryAccess(flags))
		if err != nil {
			return err
		}
		artifact, err := bundle.Pack(cmd.Context(), config)
		if err != nil {
			return err
		}
		for _, warning := range artifact.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
		}
		if err := artifact.Check(cmd.Context()); err != nil {
			return fmt.Errorf("nothing was pushed: %w", err)
		}
		if err := registry.Push(cmd.Context(), artifact); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Pushed %s (%d KiB).\n", registry, len(artifact.Bytes())>>10+1)
		fmt.Fprintln(cmd.OutOrStdout(), registry.At(artifact.Digest()))
		return nil
	}
	return cmd
}
