package render_test

import (
	"context"
	"fmt"
	"log"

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
