package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/manifest"
)

// secret stands wherever a message might quote a value.
const secret = "hunter2"

const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget}
  versions:
    - name: v1
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, required: [phase], properties: {phase: {type: string}}}
            spec:
              type: object
              required: [size, mode]
              x-kubernetes-validations:
                - {rule: "!has(self.most) || self.most >= self.size", message: most is below size}
                - {rule: "!has(self.token) || self.token.size() > 9", messageExpression: "self.token + ' is short'"}
                - {rule: "!has(self.site) || url(self.site).getHost() != ''"}
              properties:
                size: {type: integer, minimum: 1}
                most: {type: integer}
                mode: {type: string, default: fast, enum: [fast, slow]}
                token: {type: string}
                site: {type: string}
                description: {type: string, pattern: "^[a-z]*$"}
                since: {type: string, format: date-time}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                ports: {type: array, items: {type: object, properties: {name: {type: string}}}}
                pod: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
`

func TestFaults(t *testing.T) {
	object := func(api, kind, rest string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, %s}", api, kind, rest)
	}
	container := func(fields string) string {
		return object("v1", "Pod", "spec: {containers: [{name: c, image: c, "+fields+"}]}")
	}
	widget := func(spec string) string { return object("example.com/v1", "Widget", "spec: {"+spec+"}") }
	const template = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: c}]}}"

	validator := validate.New(parse(t, crd))
	for text, want := range map[string]string{
		container("ports: [{containerPort: 80.0}], args: null, nothing: null, resources: {limits: {cpu: 0.5}}"): "",
		container("securityContxt: {}"):                                                                  `spec.containers[0].securityContxt: unknown field: did you mean "securityContext"?`,
		container("env: [{name: A, value: 1234}]"):                                                       "spec.containers[0].env[0].value: must be a string, not a number: quote it",
		container(`ports: [{containerPort: "80"}]`):                                                      "spec.containers[0].ports[0].containerPort: must be a 32-bit integer, not a string: write it without quotes",
		container("ports: [{containerPort: 4294967296}]"):                                                "spec.containers[0].ports[0].containerPort: must be a 32-bit integer: correct the value",
		container("env: {A: hunter2}"):                                                                   "spec.containers[0].env: must be a list, not a map: check its indentation and its dashes",
		container("resources: {limits: {cpu: hunter2}}"):                                                 "spec.containers[0].resources.limits[cpu]: must be a quantity, such as 100m or 1Gi: correct the value",
		container("resources: {limits: {cpu: redacted1a2b3c4d}}"):                                        "",
		container("tty: hunter2"):                                                                        "spec.containers[0].tty: must be a boolean, not a string: correct the value",
		container("env: [null]"):                                                                         "spec.containers[0].env[0].name: required field is missing or empty: set it",
		container("livenessProbe: {periodSeconds: 1}"):                                                   "spec.containers[0].livenessProbe: one of exec, httpGet, tcpSocket, grpc is required: set one",
		object("v1", "Secret", "data: {a: hunter2}"):                                                     "data[a]: must be base64: encode it with b64enc",
		object("v1", "ConfigMap", `"p=hunter2": x`):                                                      "(name not shown): unknown field: quote the value before it, which may have been cut at a comma, a colon or a line break",
		object("v1", "Service", "spec: {clusterIP: None}, status: {anything: 1}"):                        "",
		object("v1", "Service", "spec: {type: NodePort}"):                                                "spec.ports: required field is missing or empty: set it",
		object("batch/v1", "Job", "spec: {"+template+"}"):                                                "spec.template.spec.restartPolicy: required field is missing or empty: set it",
		object("apps/v1", "Deployment", "spec: {selector: {matchLabels: {app: a}}, "+template+"}"):       "",
		object("apps/v1", "Deployment", "spec: {selector: {matchLabels: {app: hunter2}}, "+template+"}"): "spec.selector: does not select the template's pods, by the label app: make the selector and the template's labels agree",

		widget("size: 1, most: null, free: {any: [thing]}"): "",
		object("example.com/v1", "Widget", "status: {}"):    "",
		widget(""):                                       "spec.size: required field is missing: set it",
		widget("size: 1, ports: [{nme: a}]"):             `spec.ports[0].nme: unknown field: did you mean "name"?`,
		widget("size: hunter2"):                          "spec.size: must be of type integer",
		widget("size: 0"):                                "spec.size: should be greater than or equal to 1",
		widget("size: 1, mode: hunter2"):                 `spec.mode: supported values: "fast", "slow"`,
		widget("size: 1, description: hunter2"):          "spec.description: should match '^[a-z]*$'",
		widget("size: 1, description: redacted1a2b3c4d"): "",
		widget("size: 1, since: hunter2"):                "spec.since: must be of type date-time",
		widget("size: 1, tags: [hunter2, hunter2]"):      "spec.tags[1]: repeats an earlier item",
		widget("size: 1, pod: {apiVersion: v1}"):         "spec.pod.kind: required field is missing: set it",
		widget("size: 3, most: 2"):                       "spec: most is below size",
		widget("size: 1, token: hunter2"):                "spec: failed rule: !has(self.token) || self.token.size() > 9",
		widget("size: 1, site: hunter2"):                 "spec: cannot be evaluated by the rule: !has(self.site) || url(self.site).getHost() != ''",
		"{apiVersion: a.example/v1, kind: Other, metadata: {name: x, lables: {}}}": `metadata.lables: unknown field: did you mean "labels"?`,
	} {
		o := parse(t, text)[0]
		before := o.Clone()
		var faults []string
		for _, fault := range validator.Validate(o).Faults {
			faults = append(faults, strings.TrimSuffix(fault.String()+": "+fault.Fix, ": make it agree with its CRD"))
		}
		if got := strings.Join(faults, "\n"); got != want || strings.Contains(got, secret) {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
		if diff := cmp.Diff(before.Object, o.Object); diff != "" {
			t.Errorf("judging has changed the object:\n%s", diff)
		}
	}
}

func TestWhatCannotBeJudgedSaysWhy(t *testing.T) {
	validator := validate.New(parse(t, strings.Replace(crd, "most: {type: integer}", "most: {}", 1)))
	for text, want := range map[string]string{
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: x}}": "schema is not valid",
		"{apiVersion: example.com/v2, kind: Widget, metadata: {name: x}}": "lacks this version",
		"{apiVersion: example.com/v1, kind: Gadget, metadata: {name: x}}": "the CRD is in neither",
		"{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: x}}": "stable versions",
	} {
		if verdict := validator.Validate(parse(t, text)[0]); !strings.Contains(verdict.NotValidated, want) || len(verdict.Faults) > 0 {
			t.Errorf("%s: got %+v, want %q", text, verdict, want)
		}
	}
}

func TestACacheTellsCRDsApart(t *testing.T) {
	var cache validate.Cache
	widget := parse(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: x}, spec: {size: 1}}")[0]
	lenient, strict := parse(t, crd), parse(t, strings.Replace(crd, "minimum: 1", "minimum: 2", 1))
	for i, step := range []struct {
		crds   []*manifest.Object
		faults int
	}{{lenient, 0}, {strict, 1}, {lenient, 0}, {nil, 0}, {strict, 1}} {
		if got := cache.NewValidator(step.crds).Validate(widget).Faults; len(got) != step.faults {
			t.Errorf("step %d: got %v, want %d faults", i, got, step.faults)
		}
	}
}

func parse(t *testing.T, text string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}
