package golden_test

import (
	"context"
	"log"
	"os"

	"github.com/topoform/topoform/golden"
)

func ExampleRun() {
	report, err := golden.Run(context.Background(), "testdata/shop/topoform.yaml", golden.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := report.Print(os.Stdout, golden.Plain); err != nil {
		log.Fatal(err)
	}
	// Output: Golden files: 4 of 4 match.
}
