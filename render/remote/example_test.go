package remote_test

import (
	"fmt"

	"github.com/topoform/topoform/render/remote"
)

func ExampleRedacted() {
	fmt.Println(remote.Redacted("https://ci:secret@charts.example.com/app-1.0.0.tgz?token=secret"))
	// Output: https://charts.example.com/app-1.0.0.tgz
}
