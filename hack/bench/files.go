package main

import (
	"bytes"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// mapping is a YAML mapping in a generated input.
type mapping = map[string]any

// writeFile writes a generated input below b.dir, and returns its path.
func (b *bench) writeFile(name string, content []byte) (string, error) {
	path := filepath.Join(b.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o600)
}

func (b *bench) writeYAML(name string, documents ...mapping) (string, error) {
	var texts [][]byte
	for _, document := range documents {
		text, err := yaml.Marshal(document)
		if err != nil {
			return "", err
		}
		texts = append(texts, text)
	}
	return b.writeFile(name, bytes.Join(texts, []byte("---\n")))
}
