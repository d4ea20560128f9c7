package operator_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/release"
)

const sharedWithControllers = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }} }
webhooks:
- name: a.b.c
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {service: {name: web, namespace: web}}
  namespaceSelector: {matchLabels: {team: a}}
  {{ if not .Release.IsUpgrade }}failurePolicy: Ignore{{ end }}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: tls}, data: {tls.crt: "", tls.key: ""}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: ours}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robot},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: robot}]}`

const editedByPeople = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {initContainers: [{name: first, image: a}, {name: second, image: b}],
    containers: [{name: main, image: web, env: [{name: A, value: a}, {name: B, value: b}]}]}}}}`

func TestLeavesWhatControllersSet(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease, "notes/templates/shared.yaml": sharedWithControllers})
	p := s.start("op")
	s.reports("Available Upgradeable")
	ctx, typed, get := t.Context(), s.Client.Typed, metav1.GetOptions{}
	webhooks, accounts := typed.AdmissionregistrationV1().ValidatingWebhookConfigurations(), typed.CoreV1().ServiceAccounts(s.namespace)
	bindings, controller := typed.RbacV1().RoleBindings(s.namespace), metav1.PatchOptions{FieldManager: "controller"}

	before := len(s.Audit(t))
	must(webhooks.Patch(ctx, s.namespace, types.JSONPatchType, []byte(`[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"},
		{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [{"key": "control-plane", "operator": "DoesNotExist"}]}]`), controller))
	must(typed.CoreV1().Secrets(s.namespace).Patch(ctx, "tls", types.MergePatchType, []byte(`{"stringData": {"tls.crt": "crt", "tls.key": "key"}}`), controller))
	must(accounts.Patch(ctx, "robot", types.JSONPatchType, []byte(`[{"op": "add", "path": "/imagePullSecrets/-", "value": {"name": "theirs"}}]`), controller))

	// The repair of this one shows that the operator has seen the others.
	must(bindings.Patch(ctx, "robot", types.JSONPatchType, []byte(`[{"op": "add", "path": "/subjects/-", "value": {"kind": "User", "name": "eve"}}]`), controller))
	s.awaits("subjects", 1, func() (any, error) {
		binding, err := bindings.Get(ctx, "robot", get)
		return len(binding.Subjects), err
	})
	p.serves("/metrics", s.metric("drift_repairs_total", "a", 1), s.metric("release_healthy", "a", 1), s.metric("release_revision", "a", 1))
	if writes := s.writesBy("op", before); slices.ContainsFunc(writes, func(write testcluster.Request) bool {
		return write.Name == "tls" || write.Resource == "serviceaccounts" || write.Resource == "validatingwebhookconfigurations"
	}) {
		t.Errorf("it wrote %v", writes)
	}

	// A list that the platform holds is still watched.
	must(accounts.Patch(ctx, "robot", types.JSONPatchType, []byte(`[{"op": "remove", "path": "/imagePullSecrets/0"}]`), metav1.PatchOptions{FieldManager: "kubectl-edit"}))
	s.awaits("pull secrets", 2, func() (any, error) {
		account, err := accounts.Get(ctx, "robot", get)
		return len(account.ImagePullSecrets), err
	})
	if policy := *must(webhooks.Get(ctx, s.namespace, get)).Webhooks[0].FailurePolicy; policy != "Fail" {
		t.Errorf("failurePolicy is %s", policy)
	}
}

func TestRestoresAPortAndTheOrderOfItems(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease, "notes/templates/web.yaml": editedByPeople})
	p := s.start("op")
	s.rollOut(s.namespace, "web")
	s.reports("Available Upgradeable")
	ctx, person := t.Context(), metav1.PatchOptions{FieldManager: "kubectl-edit"}
	services, deployments := s.Client.Typed.CoreV1().Services(s.namespace), s.Client.Typed.AppsV1().Deployments(s.namespace)

	must(services.Patch(ctx, "web", types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/ports/0/port", "value": 8080}]`), person))
	eventually(t, "port 80 alone", func() bool {
		ports := must(services.Get(ctx, "web", metav1.GetOptions{})).Spec.Ports
		return len(ports) == 1 && ports[0].Port == 80
	})
	for _, list := range []string{"/spec/template/spec/initContainers", "/spec/template/spec/containers/0/env"} {
		must(deployments.Patch(ctx, "web", types.JSONPatchType, []byte(`[{"op": "move", "from": "`+list+`/1", "path": "`+list+`/0"}]`), person))
		eventually(t, "the order of "+list, func() bool {
			pod := must(s.deployment(s.namespace, "web")).Spec.Template.Spec
			return pod.InitContainers[0].Name == "first" && pod.Containers[0].Env[0].Name == "A"
		})
		s.rollOut(s.namespace, "web")
	}
	p.serves("/metrics", s.metric("drift_repairs_total", "a", 3), s.metric("release_revision", "a", 1))
}

func TestARepairTouchesOnlyWhatDrifted(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": "releases: [{name: a, chart: ./notes, values: [{count: 20}]}]"})
	p := s.start("op")
	s.reports("Available Upgradeable")
	p.serves("/metrics", s.metric("reconciles_total", "a", 1))

	// The record's hash of an object covers the second of its last write. Without this pause, it would depend on chance
	// whether the repair has anything to store.
	time.Sleep(time.Second)
	before := len(s.Audit(t))
	s.scribble("a-7")
	s.noteSays("a-7", "first")
	p.serves("/metrics", s.metric("drift_repairs_total", "a", 1))
	for _, request := range s.Audit(t)[before:] {
		isOurs := request.User == "op@"+s.namespace && request.Resource == "configmaps" && request.Verb != "watch"
		if isOurs && request.Name != "a-7" {
			t.Errorf("it sent %s", request)
		}
	}
	var written []string
	for _, request := range s.writesBy("op", before) {
		written = append(written, request.Name)
	}
	if want := []string{"a-7", "topoform-release.a"}; !slices.Equal(written, want) {
		t.Errorf("it wrote %v, want %v", written, want)
	}
}

func TestASuspensionEndsARepairThatWaits(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	p := s.start("op")
	s.reports("Available Upgradeable")
	var attempts atomic.Int32
	s.Admit(t, s.namespace, "configmaps", func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if request.UserInfo.Username != "op@"+s.namespace || *request.DryRun {
			return &admissionv1.AdmissionResponse{Allowed: true}
		}
		attempts.Add(1)
		return nil
	})
	s.scribble("a-0")
	eventually(t, "a repair that is retried", func() bool { return attempts.Load() > 5 })
	s.topoform("suspend", "a")
	p.serves("/metrics", s.metric("release_suspended", "a", 1))
}

func TestSuspendWaitsForTheRepairInFlight(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	s.start("op")
	s.reports("Available Upgradeable")
	var writing atomic.Bool
	proceed, letProceed := context.WithCancel(t.Context())
	defer letProceed()
	s.Admit(t, s.namespace, "configmaps", func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		if request.UserInfo.Username == "op@"+s.namespace && !*request.DryRun {
			writing.Store(true)
			<-proceed.Done()
		}
		return &admissionv1.AdmissionResponse{Allowed: true}
	})
	s.scribble("a-0")
	eventually(t, "the repair's write", writing.Load)

	var warnings strings.Builder
	suspend := s.command("suspend", "a")
	suspend.Stderr = &warnings
	s.check(suspend.Start())
	eventually(t, "a suspended record", func() bool {
		record := must(s.Client.Typed.CoreV1().Secrets(s.namespace).Get(t.Context(), release.RecordName("a"), metav1.GetOptions{}))
		return record.Labels[release.SuspendedLabel] == "true"
	})
	time.AfterFunc(500*time.Millisecond, letProceed) // A command that did not wait would have returned by then.
	s.check(suspend.Wait())
	if text := must(s.note("a-0", "text")); text != "first" || warnings.Len() > 0 {
		t.Errorf("when suspend returned, the note said %q; it printed %q", text, &warnings)
	}
}

const dependOnOthers = `{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
{apiVersion: v1, kind: Secret, metadata: {name: password}, data: {password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old }} }}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.{{ .Release.Namespace }}.example.com},
  spec: {group: {{ .Release.Namespace }}.example.com, scope: Namespaced, names: {plural: gadgets, kind: Gadget},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: {{ .Release.Namespace }}.example.com/v1, kind: Gadget, metadata: {name: one}}`

func TestARepairKnowsWhatAnObjectDependsOn(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease, "notes/templates/others.yaml": dependOnOthers})
	s.start("op")
	s.rollOut(s.namespace, "web")
	s.reports("Available Upgradeable")
	ctx, person := t.Context(), metav1.PatchOptions{FieldManager: "kubectl-edit"}

	must(s.Client.Typed.AppsV1().Deployments(s.namespace).Patch(ctx, "web", types.StrategicMergePatchType,
		[]byte(`{"spec": {"replicas": 5, "template": {"spec": {"containers": [{"name": "main", "image": "other"}]}}}}`), person))
	s.awaits("the image and the autoscaled replicas", "web 5", func() (any, error) {
		spec := must(s.deployment(s.namespace, "web")).Spec
		return fmt.Sprint(spec.Template.Spec.Containers[0].Image, " ", *spec.Replicas), nil
	})

	// The chart keeps a password that it finds, so one that was changed by hand is no drift.
	secrets := s.Client.Typed.CoreV1().Secrets(s.namespace)
	must(secrets.Patch(ctx, "password", types.MergePatchType, []byte(`{"stringData": {"password": "changed-by-hand"}}`), person))
	eventually(t, "a new revision", func() bool { return strings.Contains(s.topoform("status", "a", "-o", "json"), `"revision": 2`) })
	s.rollOut(s.namespace, "web")
	s.check(secrets.Delete(ctx, "password", metav1.DeleteOptions{}))
	s.awaits("the password", "changed-by-hand", func() (any, error) {
		secret, err := secrets.Get(ctx, "password", metav1.GetOptions{})
		return string(secret.Data["password"]), err
	})

	gadgets := s.Client.Dynamic.Resource(schema.GroupVersionResource{Group: s.namespace + ".example.com", Version: "v1", Resource: "gadgets"}).Namespace(s.namespace)
	first := must(gadgets.Get(ctx, "one", metav1.GetOptions{})).GetUID()
	s.check(s.Client.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}).
		Delete(ctx, "gadgets."+s.namespace+".example.com", metav1.DeleteOptions{}))
	eventually(t, "the CRD and its resource", func() bool {
		live, err := gadgets.Get(ctx, "one", metav1.GetOptions{})
		return err == nil && live.GetUID() != first
	})
}
