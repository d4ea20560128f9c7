package testcluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/topoform/topoform/cluster"
)

// Access is a client configuration for one user of a cluster.
type Access struct {
	Config *rest.Config
	Client *cluster.Client
	// Kubeconfig is the path of a file, for other processes.
	Kubeconfig string
}

// User makes a user who has these permissions in every namespace. The audit log shows the name.
func (c *Cluster) User(t testing.TB, name string, rules ...rbacv1.PolicyRule) Access {
	t.Helper()
	access, err := c.newUser(name)
	check(t, err)
	if len(rules) > 0 {
		c.Grant(t, name, "", rules...)
	}
	return access
}

// Grant gives a user permissions in one namespace, or in all if namespace is empty, and waits until they take effect.
func (c *Cluster) Grant(t testing.TB, user, namespace string, rules ...rbacv1.PolicyRule) {
	t.Helper()
	rbac, create := c.Client.Typed.RbacV1(), metav1.CreateOptions{}
	role := metav1.ObjectMeta{Name: "test-" + rand.String(8)}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}
	// This unique permission shows when the authorizer has seen both the role and its binding.
	marker := rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{role.Name}}
	_, err := rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: role, Rules: append([]rbacv1.PolicyRule{marker}, rules...)}, create)
	check(t, err)
	if namespace == "" {
		_, err = rbac.ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: role, Subjects: subjects, RoleRef: ref}, create)
	} else {
		_, err = rbac.RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: role, Subjects: subjects, RoleRef: ref}, create)
	}
	check(t, err)
	check(t, await(func(ctx context.Context) error {
		review, err := c.Client.Typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Resource: role.Name},
			},
		}, create)
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("%s does not have the permissions yet", user)
		}
		return err
	}))
}

// ServiceAccount returns access with a token of an existing ServiceAccount, as a pod would have.
func (c *Cluster) ServiceAccount(t testing.TB, namespace, name string) Access {
	t.Helper()
	token, err := c.Client.Typed.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	access, err := c.newAccess(config)
	check(t, err)
	return access
}

func (c *Cluster) newUser(name string, groups ...string) (Access, error) {
	c.signing.Lock()
	user, err := c.plane.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	c.signing.Unlock()
	if err != nil {
		return Access{}, err
	}
	return c.newAccess(user.Config())
}

func (c *Cluster) newAccess(config *rest.Config) (Access, error) {
	config.Host = strings.TrimSuffix(config.Host, "/")
	client, err := cluster.New(config)
	if err != nil {
		return Access{}, err
	}
	file, err := os.CreateTemp(c.dir, "kubeconfig-")
	if err != nil {
		return Access{}, err
	}
	defer file.Close()
	const name = "test"
	return Access{Config: config, Client: client, Kubeconfig: file.Name()}, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken},
		},
	}, file.Name())
}
