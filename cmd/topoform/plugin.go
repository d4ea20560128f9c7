package main

import (
	"cmp"
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"
)

// readPluginNamespace works out whether `helm topoform` was given -n. Helm keeps that flag to itself, and sets
// HELM_NAMESPACE in any case: without the flag, to the namespace of the context that Helm knows of.
func (g *globals) readPluginNamespace() error {
	if os.Getenv("HELM_PLUGIN_NAME") == "" || g.overrides.Context.Namespace != "" {
		return nil
	}
	passed := os.Getenv("HELM_NAMESPACE")
	if passed != g.namespaceOf(os.Getenv("HELM_KUBECONTEXT")) {
		g.overrides.Context.Namespace = passed
	} else if own := g.namespaceOf(g.context()); own != passed {
		return fmt.Errorf("context %s has the namespace %s, but Helm passes %s, which may be that of another context; add --kube-context %[1]s",
			g.context(), own, passed)
	}
	return nil
}

func (g *globals) namespaceOf(context string) string {
	namespace, _, _ := g.clientConfigWith(&clientcmd.ConfigOverrides{CurrentContext: context}).Namespace()
	return cmp.Or(namespace, "default")
}
