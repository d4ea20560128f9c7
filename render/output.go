package render

import (
	"io"
	"time"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/documents"
)

// Output is a rendered chart.
type Output struct {
	// Notes is the chart's NOTES.txt.
	Notes string
	// Generated holds the generated values that the render was given, and any new ones.
	Generated Generated
	// UsesRelease is false if the output would be the same with any other [ReleaseInfo].
	UsesRelease bool
	// RenewAt is when the first generated certificate is due for renewal, or zero.
	RenewAt  time.Time
	Warnings []string
	// UserValues are the user's values, merged and computed, without the chart's own.
	UserValues map[string]any
	// Secrets are the values that were decrypted or taken from a Secret. Any object may hold them, and so may Notes.
	Secrets []string

	documents *documents.Set
	cache     *documents.Cache
	apiUsage  APIUsage
}

// APIUsage returns what the render has learned about the served APIs, in all of its passes.
func (o *Output) APIUsage() APIUsage { return o.apiUsage }

// Objects returns the rendered objects in Helm's order, with hooks last. They are not copies: a change to them shows in
// later calls, though not in the printed output.
func (o *Output) Objects() ([]*manifest.Object, error) {
	objects, err := o.documents.Objects()
	return objects, maskSecrets(o.Secrets, err)
}

// CRDs returns the objects in the crds/ directories of the chart and its enabled subcharts.
func (o *Output) CRDs() ([]*manifest.Object, error) { return o.cache.CRDs(o.documents.CRDs) }

// Edit lets edit change, add and remove objects. It is given copies, and an object that it adds is
// printed under its own Source. Documents that it does not change keep their text.
func (o *Output) Edit(edit func([]*manifest.Object) ([]*manifest.Object, error)) error {
	edited, err := o.documents.Edit(edit)
	if err == nil {
		o.documents = edited
	}
	return maskSecrets(o.Secrets, err)
}

// PrintOptions correspond to the flags of `helm template`.
type PrintOptions struct {
	IncludeCRDs, NoHooks, SkipTests bool
	// ShowOnly holds patterns of template paths within the chart, such as templates/*.yaml.
	ShowOnly []string
}

// Write prints the manifests as `helm template` does.
func (o *Output) Write(w io.Writer, options PrintOptions) error {
	return o.documents.Write(w, documents.PrintOptions(options))
}

// WriteDir writes each template's documents to a file with the template's path under dir, and lists the files on w, as
// `helm template --output-dir` does. Like Helm, it ignores ShowOnly.
func (o *Output) WriteDir(w io.Writer, dir string, options PrintOptions) error {
	return o.documents.WriteDir(w, dir, documents.PrintOptions(options))
}
