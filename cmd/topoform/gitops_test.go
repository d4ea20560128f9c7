package main

import (
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/testing/testsops"
)

func TestGitOpsGivesAwayNothingThatIsEncrypted(t *testing.T) {
	key, p := testsops.NewKey(t), newProject(t)
	p.env = []string{"SOPS_AGE_KEY=" + key.Identity}
	p.write("values.yaml", key.Encrypt(t, "values.yaml", "word: sesame\nlist: '[1]'"))
	const render = "render app ./app -f values.yaml --gitops"
	for _, fields := range []string{
		`metadata: {name: a}, data: {a: {{ .Values.word }} }`,
		`metadata: {name: {{ .Values.word }} }`,
		`metadata: {name: a}, status: {a: {{ .Values.word }} }`,
		`metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: {{ .Values.word }} }}`,
		`metadata: {name: a}, data: {a: "{{ mustFromJson .Values.list }}"}`,
	} {
		p.write("app/a.yaml.gotmpl", "{apiVersion: v1, kind: ConfigMap, "+fields+"}")
		if said := p.exits(2, render, "reveal encrypted values"); strings.Contains(said, "sesame") {
			t.Errorf("%s: %s", fields, said)
		}
	}
	p.write("app/a.yaml.gotmpl", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	p.exits(0, render, "name: a")
}
