// Package bundle packs a release file, the files that it refers to and its charts into one OCI artifact, and
// opens such an artifact again.
//
// To publish, [Pack] collects the files into an [Artifact], [Artifact.Check] renders every environment from the
// artifact alone, and [Registry.Push] uploads it.
//
// To use a bundle, [Registry.Pull] downloads the artifact and [Registry.Verify] checks its cosign signature.
// [Artifact.Open] then unpacks it into a temporary directory and returns a [Bundle]. The bundle's release file
// can read nothing outside that directory, except what [Trust] allows.
//
// Start with pack.go and open.go. Package layout defines the paths inside the artifact.
package bundle
