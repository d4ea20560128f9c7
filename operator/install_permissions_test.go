package operator_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Anyone who can write Secrets in a release's namespace can put objects into its inventory.
func TestInstallGrantsNothingNewForAnInventory(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease, "other/Chart.yaml": "{apiVersion: v2, name: other, version: 1.0.0}"})
	elsewhere, roleName := s.Namespace(t), "topoform:"+s.namespace+":topoform"
	s.installWith("-c", "topoform.yaml")
	granted := func() string {
		return fmt.Sprint(must(s.Client.Typed.RbacV1().Roles(s.namespace).Get(t.Context(), roleName, metav1.GetOptions{})).Rules)
	}
	before := granted()

	s.write("other/templates/all.yaml", fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: here}}
---
{apiVersion: v1, kind: Secret, metadata: {name: there, namespace: %s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}}`, elsewhere))
	s.topoform("apply", "a", "./other")
	output, err := s.command("operator", "install", "-c", "topoform.yaml", "--image", "topoform", "--wait=false").CombinedOutput()
	if err != nil || strings.Count(string(output), "lacks permissions to prune") != 3 {
		t.Errorf("want a warning for each object: %v\n%s", err, output)
	}
	if after := granted(); after != before {
		t.Errorf("the Role was\n%s\nand is\n%s", before, after)
	}
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + roleName}
	client := s.Client.Typed.RbacV1()
	roles, clusterRoles := must(client.Roles(elsewhere).List(t.Context(), named)), must(client.ClusterRoles().List(t.Context(), named))
	if len(roles.Items)+len(clusterRoles.Items) > 0 {
		t.Errorf("it was granted %v and %v", roles.Items, clusterRoles.Items)
	}
}
