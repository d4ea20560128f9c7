package render_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

func ExampleRender() {
	ctx := context.Background()
	chart, err := render.Load(ctx, render.Source{Chart: "builtin:service"})
	if err != nil {
		log.Fatal(err)
	}
	values, err := render.ReadValues(render.ValueSources{Set: []string{"image=nginx:1.27"}})
	if err != nil {
		log.Fatal(err)
	}
	facts, err := topology.Load("HighlyAvailable", "1.34")
	if err != nil {
		log.Fatal(err)
	}

	out, err := render.Render(ctx, render.Input{
		Chart: chart, Values: values, Name: "web",
		Environment: render.Environment{Facts: facts, KubeVersion: facts.KubeVersion},
	})
	if err != nil {
		log.Fatal(err)
	}
	objects, err := out.Objects()
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range objects {
		if object.GetKind() == "Deployment" {
			fmt.Println(object.ID(), object.Field("spec", "replicas"))
		}
	}
	// Output: Deployment/web 2
}

func ExampleLoadFS() {
	// An embed.FS serves as well.
	fsys := fstest.MapFS{
		"hello/Chart.yaml":            {Data: []byte("{apiVersion: v2, name: hello, version: 1.0.0}")},
		"hello/templates/config.yaml": {Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}")},
	}
	ctx := context.Background()
	chart, err := render.LoadFS(ctx, fsys, render.Source{Chart: "hello"})
	if err != nil {
		log.Fatal(err)
	}
	out, err := render.Render(ctx, render.Input{Chart: chart, Name: "web"})
	if err != nil {
		log.Fatal(err)
	}
	err = out.Write(os.Stdout, render.PrintOptions{})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// ---
	// # Source: hello/templates/config.yaml
	// apiVersion: v1
	// kind: ConfigMap
	// metadata:
	//   name: web
}
