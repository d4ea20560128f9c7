package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/release"
)

// explain adds what to do about the failures that any command can meet, which the packages report only
// as their libraries word them.
func explain(err error, interrupted bool) string {
	var (
		network     *net.OpError
		certificate *tls.CertificateVerificationError
		next        string
	)
	switch {
	case interrupted:
		next = "Interrupted. Run the command again to carry on."
	case errors.Is(err, release.ErrNotFound):
		next = "topoform status --all-namespaces lists all releases."
	case apierrors.IsUnauthorized(err):
		next = "The apiserver does not accept your credentials, which may have expired. Log in again, or choose another --kube-context."
	case apierr.Classify(err) == apierr.Unauthorized:
		next = "Ask the cluster's administrator for that right. For a release, 'topoform rbac' prints all that it needs."
	case errors.As(err, &certificate):
		next = "Its certificate is not trusted. Give its CA: in the kubeconfig for a cluster, or with --ca-file for a chart repository."
	case errors.As(err, &network):
		next = "Check that the server is up and that this is its address. A cluster's comes from --kubeconfig and --kube-context."
	default:
		return advice.Flags.Error(err)
	}
	return advice.Flags.Error(err) + "\n" + next
}

// usageError points from a mistake on the command line to the command's help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'.", err, cmd.CommandPath()) //nolint:staticcheck // Printed as it is.
}

// flagError says what stands in for a flag that is unknown, be it a typo or a habit from Helm.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return usageError(cmd, err)
	}
	name := unknown.GetSpecifiedName()
	instead := map[string]string{
		"dry-run":           "use topoform diff, or topoform render",
		"install":           "apply both installs and upgrades",
		"reuse-values":      "give every value each time; topoform import writes a Helm release's to a file",
		"reset-values":      "values are never reused",
		"take-ownership":    "use --adopt",
		"force":             "use --recreate Kind/name",
		"force-replace":     "use --recreate Kind/name",
		"wait-for-jobs":     "apply waits for Jobs, unless --no-wait names them",
		"dependency-update": "missing dependencies are fetched as Chart.lock pins them",
		"devel":             "use --version '>0.0.0-0'",
	}[name]
	if instead == "" {
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		if closest := text.Closest("--"+name, known); closest != "" {
			instead = "did you mean " + closest + "?"
		}
	}
	if instead != "" {
		err = fmt.Errorf("%w; %s", err, instead)
	}
	return usageError(cmd, err)
}
