package apply

// ReleaseLabel is on every applied object, so that one list or watch per kind finds them all. Its value
// is the release's name, except on a Namespace, which releases may share: there it is empty.
const ReleaseLabel = "topoform.io/release"

const managerPrefix = "topoform/"

// FieldManager names the manager under which a release's objects are applied.
func FieldManager(namespace, name string) string {
	return managerPrefix + namespace + "/" + name
}
