package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// explain adds what to do about the failures that any command can meet, which the packages report only
// as their libraries word them.
func explain(err error) string {
	var (
		network     *net.OpError
		certificate *tls.CertificateVerificationError
		advice      string
	)
	switch {
	case errors.Is(err, context.Canceled):
		return "interrupted; run the command again to carry on"
	case apierrors.IsUnauthorized(err):
		advice = "The apiserver does not accept your credentials, which may have expired. Log in again, or choose another --kube-context."
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		advice = "Ask for that right. 'topoform rbac' prints all the rights that a release needs."
	case errors.As(err, &certificate):
		advice = "Its certificate is not trusted. Give its CA: in the kubeconfig for a cluster, or with --ca-file for a chart repository."
	case errors.As(err, &network):
		advice = "Check that the server is up and that this is its address. A cluster's comes from --kubeconfig and --kube-context."
	default:
		return err.Error()
	}
	return err.Error() + "\n" + advice
}
