package cluster

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Client holds client-go's clients for one apiserver, all on one HTTP connection.
type Client struct {
	Config   *rest.Config
	Typed    kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	raw rest.Interface
	id  atomic.Pointer[string]
}

// New makes a client. It sends no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		// Turn off client-side rate limiting. Callers bound their concurrency, and client-go obeys Retry-After.
		config.QPS = -1
	}
	wrapped := rest.CopyConfig(config)
	wrapped.Wrap(func(next http.RoundTripper) http.RoundTripper { return &retryTransport{next: next} })
	connection, err := rest.HTTPClientFor(wrapped)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	typed, err := kubernetes.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	client := &Client{Config: config, Typed: typed, raw: typed.Discovery().RESTClient()}
	client.Dynamic, err = dynamic.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	client.Metadata, err = metadata.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// TryCreate creates an object as a dry run, and returns it as the apiserver would store it. Unknown fields are dropped.
func (c *Client) TryCreate(ctx context.Context, resource Resource, namespace string, object map[string]any) (stored map[string]any, err error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	result := c.Request(http.MethodPost, resource, namespace).SetHeader("Content-Type", "application/json").Body(body).
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationIgnore).WarningHandlerWithContext(rest.NoWarnings{}).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	answer, _ := result.Raw()
	err = json.Unmarshal(answer, &stored)
	return stored, err
}

// Request starts a request for a resource, for callers that already hold the encoded body.
func (c *Client) Request(verb string, resource Resource, namespace string) *rest.Request {
	return c.raw.Verb(verb).
		AbsPath(apiPrefix(resource.Group), resource.Group, resource.Version).
		NamespaceIfScoped(namespace, resource.Namespaced).
		Resource(resource.Resource)
}

func apiPrefix(group string) string {
	if group == "" {
		return "/api"
	}
	return "/apis"
}
