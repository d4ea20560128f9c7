package main

import (
	"cmp"
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"
)

// readPluginNamespace works out whether `helm topoform` was given -n. Helm does not pass that flag on to a plugin. It
// always sets HELM_NAMESPACE instead: to the flag's value, or else to the namespace of Helm's own kubeconfig context.
func (g *globals) readPluginNamespace() error {
	if os.Getenv("HELM_PLUGIN_NAME") == "" || g.overrides.Context.Namespace != "" {
		return nil
	}
	passed := os.Getenv("HELM_NAMESPACE")
	if passed != g.namespaceOf(os.Getenv("HELM_KUBECONTEXT")) { // It can only have come from -n.
		g.overrides.Context.Namespace = passed
		return nil
	}
	// It may or may not have come from -n. That matters only if topoform uses a context with another namespace.
	if own := g.namespaceOf(g.context()); own != passed {
		return fmt.Errorf("context %s has the namespace %s, but Helm passes %s without saying whether that came from -n; add --kube-context %[1]s",
			g.context(), own, passed)
	}
	return nil
}

func (g *globals) namespaceOf(context string) string {
	namespace, _, _ := g.clientConfigWith(&clientcmd.ConfigOverrides{CurrentContext: context}).Namespace()
	return cmp.Or(namespace, "default")
}
