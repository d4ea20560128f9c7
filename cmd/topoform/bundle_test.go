package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/testing/testregistry"
	"github.com/topoform/topoform/internal/testing/testsops"
)

func TestBundleIsAllThatASiteNeeds(t *testing.T) {
	repository, registry, p := newChartRepository(t, "1.0.0"), testregistry.Start(t), newProject(t)
	tag := registry.Address("fleet:stable") + " --plain-http"
	p.write("deploy/topoform.yaml", `environments: {edge: {kubeContext: edge}, prod: {}}
releases:
  - {name: web, chart: app, repo: '`+repository.url+`'}
  - name: extras
    chart: ../extras
    values: [site.yaml.gotmpl]
    environments: {prod: {postRenderer: ./shout.sh}}
`)
	p.write("deploy/site.yaml.gotmpl", `site: {{ env "SITE_NAME" | default "unnamed" }}`)
	p.write("deploy/shout.sh", "#!/bin/sh\nsed s/prod/PROD/")
	manifest := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {at: {{ .Environment.Name }}-{{ .Values.site }} }}\n"
	p.write("extras/a.yaml.gotmpl", manifest+`{{ if eq .Environment.Name "prod" }}{{ fail "not yet" }}{{ end }}`)

	p.exits(2, "push -c deploy/topoform.yaml "+tag, "there is no topoform.lock", "nothing was pushed", "environment prod", "not yet")
	if len(registry.Requests()) > 0 {
		t.Errorf("a bundle that fails has reached the registry: %q", registry.Requests())
	}
	p.write("extras/a.yaml.gotmpl", manifest)
	p.exits(0, "lock -c deploy/topoform.yaml")
	repository.publish("2.0.0", "")
	said := strings.Fields(p.exits(0, "push -c deploy/topoform.yaml "+tag, "@sha256:"))
	byDigest := said[len(said)-1] + " --plain-http"

	site, before := newProject(t), repository.served()
	site.env = []string{"SITE_NAME=north"}
	site.exits(0, "render -e edge web -c "+byDigest, "rendered: 1.0.0")
	site.exits(2, "render -e edge -c "+tag, "--allow-env SITE_NAME")
	site.exits(0, "render -e edge --allow-env SITE_* -c "+tag, "edge-north")
	site.write("own.yaml", "site: own")
	site.exits(0, "render -e edge --allow-env SITE_* -f own.yaml -c "+tag, "edge-own")
	site.exits(2, "render -e prod --allow-env SITE_* -c "+tag, "--allow-post-renderer")
	site.exits(0, "render -e prod --allow-env SITE_* --allow-post-renderer -c "+tag, "PROD-north")
	site.exits(2, "render -e test -c "+tag, "Error: deploy/topoform.yaml has no environment")
	site.exits(2, "diff -e edge -c "+tag, "a bundle does not choose the cluster")
	site.exits(2, "render -e edge -c "+registry.Address("fleet:absent")+" --plain-http", "the registry has no")
	if repository.served() != before {
		t.Error("the site has asked the chart's repository")
	}
	if left, _ := filepath.Glob(filepath.Join(site.home, "topoform-bundle-*")); len(left) > 0 {
		t.Errorf("%q is left behind", left)
	}

	signer := testregistry.NewSigner(t)
	verified := "render -e edge web --verify-key " + signer.PublicKeyFile + " -c "
	site.exits(2, verified+tag, "no signature")
	signer.Sign(t, said[len(said)-1])
	site.exits(0, verified+tag, "rendered: 1.0.0")
	site.exits(2, "render -e edge web --verify-key= -c "+tag, "--verify-key takes")
	p.exits(2, verified+"deploy/topoform.yaml", "is for a bundle")

	if err := os.Remove(filepath.Join(p.dir, "deploy/shout.sh")); err != nil {
		t.Fatal(err)
	}
	p.exits(2, "push -c deploy/topoform.yaml "+tag, "shout.sh")
}

func TestBundleRunsSopsOnlyIfAllowed(t *testing.T) {
	registry, p := testregistry.Start(t), newProject(t)
	tag := registry.Address("fleet:stable") + " --plain-http"
	// A key that is split among groups takes the program, and no service.
	first, second := testsops.NewKey(t), testsops.NewKey(t)
	p.write("sops.yaml", fmt.Sprintf("creation_rules: [{key_groups: [{age: [%s]}, {age: [%s]}]}]", first.Recipient, second.Recipient))
	split := []string{"--config", filepath.Join(p.dir, "sops.yaml"), "--encrypted-regex", "^word$"}
	both := testsops.Key{Identity: first.Identity + "\n" + second.Identity}
	manifest := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {word: %s}"
	p.write("templated/a.yaml.gotmpl", fmt.Sprintf(manifest, "'{{ .Values.word }}'"))
	p.write("age.yaml", first.Encrypt(t, "a.yaml", "word: sesame"))
	p.write("split.yaml", both.Encrypt(t, "a.yaml", "word: sesame", split...))
	p.write("encrypted/a.yaml", both.Encrypt(t, "a.yaml", fmt.Sprintf(manifest, "sesame"), split...))
	p.write("a.env", first.Encrypt(t, "a.env", "word=sesame"))
	p.write("topoform.yaml", `defaults: {chart: ./templated}
releases:
  - {name: age, values: [age.yaml]}
  - {name: values, values: [split.yaml]}
  - {name: manifests, chart: ./encrypted}
  - {name: dotenv, setFile: [word=a.env]}`)
	p.exits(0, "push -c topoform.yaml "+tag)

	p.env = []string{"SOPS_AGE_KEY=" + both.Identity, "PATH=" + filepath.Dir(testsops.Program(t))}
	p.exits(0, "render age -c "+tag, "sesame")
	for _, name := range []string{"values", "manifests", "dotenv"} {
		p.exits(2, "render "+name+" -c "+tag, "give --allow-sops")
		p.exits(0, "render "+name+" --allow-sops -c "+tag, "sesame")
	}
}
