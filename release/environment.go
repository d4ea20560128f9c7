package release

// Environment is one of the clusters that a release file describes.
type Environment struct {
	// Name is the environment's key in the file.
	Name string `json:"-"`
	// KubeContext is the kubeconfig context of its cluster.
	KubeContext string `json:"kubeContext,omitempty"`
	// Facts is the file of its saved facts, or a profile. Offline commands render for them, and live ones detect.
	Facts string `json:"facts,omitempty"`
	// Values are what templates of values read as .Environment.Values.
	Values Layers `json:"values,omitempty"`
}

// Layers is a list of files and maps. In a file, a single map may stand for a list of one.
type Layers []Layer
