package golden

import (
	"fmt"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

// readFixtures returns the objects in the files of golden.lookup, as an apiserver would store them.
func readFixtures(paths []string) ([]*manifest.Object, error) {
	var fixtures []*manifest.Object
	for _, path := range paths {
		data, err := text.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("golden.lookup: %w", err)
		}
		objects, err := manifest.Parse(path, data)
		if err != nil {
			return nil, fmt.Errorf("golden.lookup: %w", err)
		}
		for _, o := range objects {
			fixtures = append(fixtures, o.AsStored())
		}
	}
	return fixtures, nil
}
