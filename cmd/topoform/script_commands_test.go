package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testhelm"
)

type scriptKey struct{}

// script is the state of one running script.
type script struct {
	t       testing.TB
	cluster *testcluster.Cluster
}

func scriptOf(ts *testscript.TestScript) *script { return ts.Value(scriptKey{}).(*script) }

func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if exit := new(exec.ExitError); errors.As(ts.Exec(args[1], args[2:]...), &exit) {
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func needHelm(ts *testscript.TestScript, _ bool, args []string) {
	t := scriptOf(ts).t
	path, _, err := testhelm.Find(t.Context(), args[0])
	if err != nil {
		t.Skip(err)
	}
	ts.Setenv("HELM", path)
}

// startCluster points KUBECONFIG at a real apiserver, and at a new namespace that is also $NS. The
// apiserver is shared unless the script asks for its "own", optionally with "controllers".
func startCluster(ts *testscript.TestScript, _ bool, args []string) {
	s := scriptOf(ts)
	if slices.Contains(args, "own") {
		s.cluster = testcluster.Start(s.t, testcluster.Options{Controllers: slices.Contains(args, "controllers")})
	} else if s.cluster == nil {
		s.cluster = testcluster.Shared(s.t)
	}
	namespace := s.cluster.Namespace(s.t)
	ts.Setenv("NS", namespace)
	ts.Setenv("KUBECONFIG", ts.MkAbs(".kubeconfig"))
	ts.Check(copyKubeconfig(s.cluster.Kubeconfig, ts.Getenv("KUBECONFIG"), namespace))
}

func copyKubeconfig(from, to, namespace string) error {
	config, err := clientcmd.LoadFromFile(from)
	if err != nil {
		return err
	}
	config.Contexts[config.CurrentContext].Namespace = namespace
	return clientcmd.WriteToFile(*config, to)
}

// kube acts on the cluster as another client would, in $NS. Kind may be Kind.group.
//
//	kube get Kind/name          print the object as YAML; fails if it is missing
//	kube patch Kind/name JSON   send a merge patch
//	kube delete Kind/name
//	kube create FILE            with $VARIABLES expanded
//	kube node NAME [LABEL...]   add a node
//	kube user NAME              write NAME.kubeconfig, for a user with no permissions
func kube(ts *testscript.TestScript, negated bool, args []string) {
	if err := scriptOf(ts).kube(ts, args[0], args[1], args[2:]); err != nil && !negated {
		ts.Fatalf("%v", err)
	} else if err == nil && negated {
		ts.Fatalf("unexpected success")
	}
}

func (s *script) kube(ts *testscript.TestScript, verb, target string, rest []string) error {
	ctx := s.t.Context()
	kind, name, _ := strings.Cut(target, "/")
	switch verb {
	case "get":
		object, err := s.resource(ts, kind).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		object.SetManagedFields(nil)
		printed, err := yaml.Marshal(object.Object)
		fmt.Fprint(ts.Stdout(), string(printed))
		return err
	case "patch":
		_, err := s.resource(ts, kind).Patch(ctx, name, types.MergePatchType, []byte(rest[0]), metav1.PatchOptions{FieldManager: "someone"})
		return err
	case "delete":
		return s.resource(ts, kind).Delete(ctx, name, metav1.DeleteOptions{})
	case "create":
		object := &unstructured.Unstructured{}
		ts.Check(yaml.Unmarshal([]byte(os.Expand(ts.ReadFile(target), ts.Getenv)), object))
		_, err := s.resource(ts, object.GroupVersionKind().GroupKind().String()).Create(ctx, object, metav1.CreateOptions{FieldManager: "someone"})
		return err
	case "node":
		s.cluster.AddNode(s.t, target, rest...)
		return nil
	case "user":
		return copyKubeconfig(s.cluster.User(s.t, target).Kubeconfig, ts.MkAbs(target+".kubeconfig"), ts.Getenv("NS"))
	}
	ts.Fatalf("kube has no verb %s", verb)
	return nil
}

func (s *script) resource(ts *testscript.TestScript, kind string) dynamic.ResourceInterface {
	api, err := s.cluster.Client.Discover(s.t.Context())
	ts.Check(err)
	wanted := schema.ParseGroupKind(kind)
	for _, group := range []string{wanted.Group, "apps", "batch", "policy", "rbac.authorization.k8s.io"} {
		if resource, ok := api.Resource(schema.GroupVersionKind{Group: group, Kind: wanted.Kind}); ok && resource.Namespaced {
			return s.cluster.Client.Dynamic.Resource(resource.GroupVersionResource).Namespace(ts.Getenv("NS"))
		} else if ok {
			return s.cluster.Client.Dynamic.Resource(resource.GroupVersionResource)
		}
	}
	ts.Fatalf("the cluster has no kind %s", kind)
	return nil
}
