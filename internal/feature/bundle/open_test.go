package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const mainFile = "files/relative/topoform.yaml"

// handMade packs files as they are, which Pack would refuse to.
func handMade(t *testing.T, content texts) *Artifact {
	t.Helper()
	files := map[string]file{}
	for name, text := range content {
		files["files/relative/"+name] = file{data: []byte(text)}
	}
	layer, err := packLayer(files)
	must(t, err)
	artifact, err := newArtifact(mainFile, layer)
	must(t, err)
	return artifact
}

func TestBundleReadsNothingOutsideItself(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	defer server.Close()
	host := checkout(t, texts{
		"values.yaml": "a: b", "chart/Chart.yaml": chartFile, "releases.yaml": "releases: [{name: b, chart: ./chart}]",
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap,
	})
	const outside = "outside the bundle"
	for _, to := range []string{host, strings.Repeat("../", 30) + host[1:]} {
		for file, want := range map[string]string{
			"releases: [{name: a, chart: ./app, values: [$/values.yaml]}]":                      outside,
			"releases: [{name: a, chart: ./app, setFile: [a=$/values.yaml]}]":                   outside,
			`releases: [{name: a, chart: ./app, setFile: ['a\=b=$/values.yaml']}]`:              "equals sign",
			"releases: [{name: a, chart: ./app, topology: $/values.yaml}]":                      outside,
			"releases: [{name: a, chart: ./app, postRenderer: $/values.yaml}]":                  outside,
			"releases: [{name: a, chart: $/chart}]":                                             outside,
			"releases: [{name: a, chart: ./umbrella}]":                                          outside,
			"releases: [{name: a, chart: ./overlay}]":                                           "outside",
			"releases: [{name: a, chart: 'builtin:etcd', backup: {schedule: '@daily', to: $}}]": outside,
			"environments: {e: {values: [$/values.yaml]}}\nreleases: [{name: a, chart: ./app}]": outside,
			"environments: {e: {facts: $/values.yaml}}\nreleases: [{name: a, chart: ./app}]":    outside,
			"golden: {lookup: [$/base/a.yaml]}\nreleases: [{name: a, chart: ./app}]":            outside,
			"include: [$/releases.yaml]":                                                        "no file matches",
			"releases: [{name: a, chart: ./app, values: ['" + server.URL + "/values.yaml']}]":   "reaches no server",
			"releases: [{name: a, chart: app, repo: '" + server.URL + "'}]":                     "not in the bundle",
			"releases: [{name: a, chart: ./fetching}]":                                          "not in the bundle",
			"releases: [{name: a, chart: ./schema}]":                                            "reaches no server",
		} {
			dependent := chartFile + "dependencies: [{name: app, version: 1.0.0, repository: '%s'}]"
			err := handMade(t, texts{
				"topoform.yaml": strings.ReplaceAll(file, "$", to), "app/a.yaml": configMap,
				"umbrella/Chart.yaml": fmt.Sprintf(dependent, "file://"+to+"/chart"), "fetching/Chart.yaml": fmt.Sprintf(dependent, server.URL),
				"schema/Chart.yaml": chartFile, "schema/values.schema.json": `{"$ref": "` + server.URL + `/schema.json"}`,
				"overlay/kustomization.yaml": "resources: [" + to + "/base]",
			}).Check(t.Context())
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want an error with %q", file, err, want)
			}
		}
	}
}

func TestBundleHoldsOnlyPlainFilesWithinLimits(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	for want, headers := range map[string][]tar.Header{
		`"../escaped", which is outside`: {{Name: "../escaped"}},
		`escaped", which is outside`:     {{Name: filepath.Join(temporary, "escaped")}},
		`"link", which is not a plain`:   {{Name: "link", Typeflag: tar.TypeSymlink, Linkname: temporary}, {Name: "link/escaped"}},
		`"hard", which is not a plain`:   {{Name: "hard", Typeflag: tar.TypeLink, Linkname: "a"}},
		"exists":                         {{Name: "twice"}, {Name: "twice"}},
		"limit of 256 MiB":               {{Name: "large", Size: maxUnpacked + 1}},
		"limit of 20000 files":           {{Name: strings.Repeat("a/", maxFiles) + "deep"}},
	} {
		var layer bytes.Buffer
		zipped := gzip.NewWriter(&layer)
		entries := tar.NewWriter(zipped)
		for _, header := range headers {
			must(t, entries.WriteHeader(&header))
		}
		must(t, zipped.Close())
		artifact, err := newArtifact(mainFile, layer.Bytes())
		must(t, err)
		_, err = artifact.Open(Trust{})
		wantError(t, err, want)
	}
	artifact, err := newArtifact("files/../../topoform.yaml", nil)
	must(t, err)
	_, err = artifact.Open(Trust{})
	wantError(t, err, "outside it")

	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
