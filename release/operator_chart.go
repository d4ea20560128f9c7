package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

const (
	operatorChart = "builtin:operator"
	operatorFile  = "topoform.yaml"
)

// checkOperatorFiles refuses a render of builtin:operator if the operator would fail to load the release file in its
// ConfigMap. The chart's templates cannot check that. A missing file is not an error, because it may come from a
// volume.
func (s Spec) checkOperatorFiles(out *render.Output) error {
	if s.Chart != operatorChart {
		return nil
	}
	files, err := mountedFiles(out)
	if err != nil || isBlank(files[operatorFile]) {
		return err
	}
	dir, err := os.MkdirTemp("", "topoform-operator-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for path, content := range files {
		if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o700), root.WriteFile(path, []byte(content), 0o600)); err != nil {
			return err
		}
	}
	_, err = LoadFile(filepath.Join(dir, operatorFile))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("the operator could not load its config: %s", strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""))
}

// mountedFiles returns the text files of the operator's ConfigMap, by their paths in its pod.
func mountedFiles(out *render.Output) (map[string]string, error) {
	objects, err := out.Objects()
	if err != nil {
		return nil, err
	}
	find := func(kind string) int {
		return slices.IndexFunc(objects, func(object *manifest.Object) bool { return object.GetKind() == kind })
	}
	if find("ConfigMap") < 0 || find("Deployment") < 0 {
		return nil, nil
	}
	config, configErr := manifest.As[corev1.ConfigMap](objects[find("ConfigMap")])
	deployment, err := manifest.As[appsv1.Deployment](objects[find("Deployment")])
	if err := errors.Join(configErr, err); err != nil {
		return nil, err
	}
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.ConfigMap != nil && volume.ConfigMap.Name == config.Name && len(volume.ConfigMap.Items) > 0 {
			files := map[string]string{}
			for _, item := range volume.ConfigMap.Items {
				files[item.Path] = config.Data[item.Key]
			}
			return files, nil
		}
	}
	return config.Data, nil
}

// isBlank reports whether a YAML document has nothing but comments.
func isBlank(document string) bool {
	var content any
	return yaml.Unmarshal([]byte(document), &content) == nil && content == nil
}
