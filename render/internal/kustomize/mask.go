package kustomize

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// maskError hides the secrets that kustomize's errors may quote: whole patches, and the sources of a generated Secret.
func (files Files) maskError(err error) error {
	if err == nil {
		return nil
	}
	var objects []*manifest.Object
	var secrets []string
	for name, data := range files {
		parsed, _ := manifest.Parse(name, data) // Not every file is a manifest.
		objects = append(objects, parsed...)

		var k types.Kustomization
		if isKustomizationFile(name) && k.Unmarshal(data) == nil {
			k.FixKustomization()
			secrets = append(secrets, files.secretsOf(path.Dir(name), k)...)
		}
	}
	return mask.New(objects, secrets...).Error(err)
}

func (files Files) secretsOf(dir string, k types.Kustomization) []string {
	var secrets, assignments []string
	for _, patch := range patchesOf(k) {
		secrets = append(secrets, strings.TrimSpace(patch.Patch))
	}
	for _, generator := range k.SecretGenerator {
		assignments = append(assignments, generator.LiteralSources...)
		for _, name := range generator.EnvSources {
			assignments = append(assignments, strings.Split(string(files[path.Join(dir, name)]), "\n")...)
		}
	}
	for _, assignment := range assignments {
		// If there is no equals sign, the whole line may be the value.
		secrets = append(secrets, strings.TrimSpace(assignment[strings.Index(assignment, "=")+1:]))
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}
