package apply_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/topoform/topoform/manifest"
)

func TestDroppedFieldsAndWarningsAreToldOnce(t *testing.T) {
	f := newFixture(t)
	// Kubernetes 1.34 has hostnameOverride behind a gate. It omits the other values, with no loss.
	chart := func(container string) string {
		return strings.Replace(deployment("paused: false,", container+" args: [], resources: {limits: {}},"), "containers:",
			"hostNetwork: false, hostnameOverride: other, nodeSelector: {beta.kubernetes.io/os: linux}, containers:", 1)
	}
	wantWarnings := func(when string, told []string) {
		told = slices.DeleteFunc(told, func(event string) bool {
			return strings.HasSuffix(event, "created") || strings.HasSuffix(event, "changed")
		})
		if len(told) != 2 || !strings.Contains(told[0], "deprecated") || !strings.Contains(told[1], "silently drops spec.template.spec.hostnameOverride") {
			t.Errorf("%s: got %q", when, told)
		}
		f.events = nil
	}
	f.apply(chart(""))
	wantWarnings("an install", f.events)
	if entry := f.inventory[0]; !slices.Equal(entry.Dropped, []string{".spec.template.spec.hostnameOverride"}) {
		t.Errorf("the field would not be sent again to a newer apiserver: %+v", entry)
	}
	f.quiet(chart(""))

	_, plan, err := f.plan(t.Context(), chart("tty: true,"))
	f.must(err)
	var planned []string
	for _, warning := range plan.Warnings() {
		planned = append(planned, warning.String())
	}
	wantWarnings("a plan", planned)
	f.apply(chart("tty: true,"))
	wantWarnings("an upgrade", f.events)
}

func TestASuspectThatAWebhookMendsIsNotRefused(t *testing.T) {
	f := newFixture(t)
	confirm := func() error {
		applier, plan, err := f.plan(t.Context(), configMap("c", `"not a key": x`))
		f.must(err)
		return applier.Confirm(t.Context(), plan, map[*manifest.Object]error{plan.NotValidated()[0]: errors.New("suspected")})
	}
	f.wantError(confirm(), "ConfigMap/c", "suspected")
	f.admit(func() *admissionv1.AdmissionResponse {
		patch := []byte(`[{"op": "add", "path": "/data", "value": {}}]`)
		return &admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	f.must(confirm())
}

func TestASuspectIsLeftToAMutatingWebhookThatIsWrittenFirst(t *testing.T) {
	f := newFixture(t)
	f.options.Before = manifest.PreInstall
	confirm := func(annotations string) error {
		applier, plan, err := f.plan(t.Context(), crd(sizeField), widget("size: wrong"),
			`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NS, annotations: {`+annotations+`}}}`)
		f.must(err)
		i := slices.IndexFunc(plan.NotValidated(), func(object *manifest.Object) bool { return object.GetKind() == "Widget" })
		return applier.Confirm(t.Context(), plan, map[*manifest.Object]error{plan.NotValidated()[i]: errors.New("suspected")})
	}
	f.wantError(confirm(""), "Widget/one", "suspected")
	f.wantError(confirm("helm.sh/hook: post-install"), "Widget/one", "suspected")
	f.must(confirm("helm.sh/hook: pre-install"))
}
