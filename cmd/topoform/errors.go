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

// explain returns an error's message, followed by the next step if it is a failure that any command can meet.
func explain(err error, interrupted bool) string {
	var (
		network     *net.OpError
		certificate *tls.CertificateVerificationError
		next        string
	)
	switch {
	case interrupted:
		next = "Interrupted. Run the command again to continue."
	case errors.Is(err, release.ErrNotFound):
		next = "Check -n, or run 'topoform status --all-namespaces' to list all releases."
	case apierrors.IsUnauthorized(err):
		next = "The apiserver does not accept your credentials, which may have expired. Log in again, or choose another --kube-context."
	case apierr.Classify(err) == apierr.Unauthorized:
		next = "Ask the cluster's administrator for this permission. 'topoform rbac' prints all the permissions that a release needs."
	case errors.As(err, &certificate):
		next = "The server's certificate is not trusted. For a cluster, put its CA in the kubeconfig. For a chart repository, pass --ca-file."
	case errors.As(err, &network):
		next = "Check that the server is up and that the address is right. For a cluster, --kubeconfig and --kube-context choose the address."
	default:
		return advice.Flags.Error(err)
	}
	return advice.Flags.Error(err) + "\n" + next
}

// usageError adds a pointer to the command's help to a mistake on the command line.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'.", err, cmd.CommandPath()) //nolint:staticcheck // Printed as it is.
}

// explainFlagError suggests what to use in place of an unknown flag, which may be a typo or one of Helm's.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return usageError(cmd, err)
	}
	name := unknown.GetSpecifiedName()
	instead := map[string]string{
		"dry-run":           "use topoform diff, or topoform render",
		"install":           "leave it out, since apply both installs and upgrades",
		"reuse-values":      "pass all values each time; topoform import writes the values of a Helm release to a file",
		"reset-values":      "leave it out, since topoform never reuses values",
		"take-ownership":    "use --adopt",
		"force":             "use --recreate Kind/name",
		"force-replace":     "use --recreate Kind/name",
		"wait-for-jobs":     "apply waits for Jobs, unless --no-wait names them",
		"dependency-update": "leave it out, since missing dependencies are fetched at the versions in Chart.lock",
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
