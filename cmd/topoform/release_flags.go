package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/fit"
)

// releaseUse follows the name of a command that takes a release, in its usage line.
const releaseUse = " (NAME CHART | -c FILE [NAME...])"

// releaseFlags turns a command's arguments and flags into the specs of releases.
type releaseFlags struct {
	*fileFlags

	// file is the release file, once specs has read it.
	file *release.File

	// fromFlags receives the flags that map directly to a field of a spec.
	fromFlags release.Spec
	// These flags have to be converted first.
	values, fit []string
	wait        bool
}

// addReleaseFlags gives cmd the flags that say what to render.
func addReleaseFlags(cmd *cobra.Command, g *globals) *releaseFlags {
	f := &releaseFlags{fileFlags: addFileFlags(cmd, g).withSelectors()}
	flags, s := cmd.Flags(), &f.fromFlags

	flags.StringVar(&s.Version, "version", "", "chart version, or a range such as ^2.0 (default: the newest)")
	flags.StringVar(&s.Repo, "repo", "", "URL of the chart repository in which to look up CHART")
	flags.StringVar(&s.Username, "username", "", "user name for the chart's repository")
	flags.StringVar(&s.Password, "password", "", "password for the chart's repository")
	flags.StringVar(&s.CAFile, "ca-file", "", "CA bundle that verifies the chart's repository")
	flags.StringVar(&s.CertFile, "cert-file", "", "client certificate for the chart's repository")
	flags.StringVar(&s.KeyFile, "key-file", "", "private key for --cert-file")
	flags.BoolVar(&s.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "do not verify the certificate of the chart's repository")
	flags.BoolVar(&s.PlainHTTP, "plain-http", false, "reach the chart's registry without TLS")

	addHelmFlag(cmd, &s.Helm)
	flags.StringSliceVarP(&f.values, "values", "f", nil, "values file; a *.gotmpl file is a template that can read the topology; repeatable")
	flags.StringArrayVar(&s.Set, "set", nil, "set values, as key1=val1,key2=val2; repeatable")
	flags.StringArrayVar(&s.SetString, "set-string", nil, "like --set, but every value is a string")
	flags.StringArrayVar(&s.SetJSON, "set-json", nil, "like --set, but every value is JSON")
	flags.StringArrayVar(&s.SetFile, "set-file", nil, "like --set, but every value is read from a file")
	flags.StringArrayVar(&s.SetLiteral, "set-literal", nil, "set one string exactly as written")
	flags.BoolVar(&s.SkipSchemaValidation, "skip-schema-validation", false, "ignore every values.schema.json")

	flags.StringVar(&s.Topology, "topology", "", "what to render for: a profile such as MultiZone, a file from 'topoform detect', or 'cluster'")
	flags.StringVar(&s.KubeVersion, "kube-version", "", "Kubernetes version to assume without a cluster")
	flags.StringSliceVarP(&s.APIVersions, "api-versions", "a", nil, "more API versions to assume without a cluster")

	flags.StringVar(&s.PostRenderer, "post-renderer", "", "program that reads the manifests and prints changed ones")
	flags.StringArrayVar(&s.PostRendererArgs, "post-renderer-args", nil, "argument for the post-renderer; repeatable")
	flags.StringArrayVar(&f.fit, "fit", nil, "fit an object to the topology, as in replicas=Deployment/api; the other adjustments are disruption, evictable, proxy, restart and trafficDistribution")
	flags.BoolVar(&s.NoHooks, "no-hooks", false, "leave out the chart's hooks")
	flags.BoolVar(&s.SkipCRDs, "skip-crds", false, "when applying, leave out the chart's crds/")
	flags.BoolVar(&s.CreateNamespace, "create-namespace", false, "when applying, create the namespace if it is missing")

	registerCompletion(cmd, "topology", completeTopologies)
	return f
}

// withApplyFlags adds the flags that say how to apply, for apply and diff.
func (f *releaseFlags) withApplyFlags() *releaseFlags {
	flags, s := f.cmd.Flags(), &f.fromFlags
	flags.BoolVar(&s.Adopt, "adopt", false, "take over a Helm release of this name, or objects that already exist")
	flags.Var((*targetsFlag)(&s.AllowDelete), "allow-delete", "allow these CRDs, namespaces or volumes to be deleted; repeatable")
	flags.Var((*targetsFlag)(&s.Recreate), "recreate", "delete and recreate these objects if an immutable field changes; repeatable")
	flags.Var((*targetsFlag)(&s.Regenerate), "regenerate", "generate new passwords and certificates for these objects; repeatable")
	addWaitFlag(flags, &f.wait, "wait until the release is healthy")
	flags.Var((*targetsFlag)(&s.NoWait), "no-wait", "do not wait for these objects; repeatable")
	flags.DurationVar(&s.Timeout, "timeout", release.DefaultTimeout, "how long each release may take")
	flags.BoolVar(&s.Atomic, "atomic", false, "return to the last healthy revision if the upgrade fails")
	flags.BoolVar(&s.Test, "test", false, "run the chart's tests once the release is healthy")
	addServerSideFlags(flags)
	return f
}

// specs returns the releases that the arguments name, with the flags merged in. Call it before globals.connect, since
// the release file may choose the kubeconfig context.
func (f *releaseFlags) specs(args []string) ([]release.Spec, error) {
	specs, err := f.specsWithoutFlags(args)
	if err != nil {
		return nil, err
	}
	return f.withFlags(specs)
}

// withFlags returns copies of specs with the flags merged in. A flag adds to a list in the release file, and overrides
// any other key.
func (f *releaseFlags) withFlags(specs []release.Spec) ([]release.Spec, error) {
	overlay, err := f.overlay()
	if err != nil {
		return nil, err
	}
	choosesChart := overlay.Version != "" || overlay.Repo != ""
	// With a bundle, the login is for the bundle's registry and not for a chart.
	hasChartLogin := f.globals.bundles.opened == nil && (overlay.Username != "" || overlay.Password != "")
	if len(specs) > 1 && (choosesChart || hasChartLogin) {
		return nil, errors.New("--version, --repo, --username and --password are for one chart; name one release after -c FILE")
	}

	specs = slices.Clone(specs)
	for i := range specs {
		overlay.Namespace = specs[i].Namespace // -n was already taken into account when the release was chosen.
		specs[i] = specs[i].With(overlay, f.hasFlagForKey)
		if choosesChart { // The digest in the lock file is that of another version.
			specs[i].Digest = ""
		}
		if err := specs[i].Validate(); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

// overlay returns the flags as a partial spec.
func (f *releaseFlags) overlay() (release.Spec, error) {
	overlay := f.fromFlags
	for _, file := range f.values {
		overlay.Values = append(overlay.Values, release.Layer{File: file})
	}
	for _, flag := range f.fit {
		rule, err := fit.ParseFlag(flag)
		if err != nil {
			return release.Spec{}, err
		}
		overlay.Fit = append(overlay.Fit, rule)
	}
	if strings.EqualFold(overlay.Topology, release.ClusterTopology) {
		overlay.Topology = release.ClusterTopology
	}
	if f.cmd.Flags().Changed("wait") {
		overlay.Wait = &f.wait
	}
	return overlay, nil
}

// specsWithoutFlags returns the release that NAME CHART gives, or those that the arguments select from the release file.
func (f *releaseFlags) specsWithoutFlags(args []string) (specs []release.Spec, err error) {
	hasFile, err := f.hasFile()
	switch {
	case err != nil:
		return nil, err
	case hasFile:
		f.file, specs, err = f.loadReleases(f.cmd.Context(), args)
		return specs, err
	case len(args) == 0 && len(f.values) > 0: // A habit from kubectl and helmfile.
		return nil, usageError(f.cmd, errors.New("-f gives a values file, as in Helm; give a release as NAME CHART, or a release file with -c"))
	case len(args) != 2:
		return nil, usageError(f.cmd, errors.New("give a release as NAME CHART, or a release file with -c"))
	}
	return []release.Spec{{Name: args[0], Chart: args[1], Namespace: f.globals.namespace()}}, nil
}

// hasFlagForKey reports whether the flag for a key of the release file was given, such as --create-namespace for
// createNamespace.
func (f *releaseFlags) hasFlagForKey(key string) (given bool) {
	f.cmd.Flags().Visit(func(flag *pflag.Flag) {
		given = given || strings.EqualFold(strings.ReplaceAll(flag.Name, "-", ""), key)
	})
	return given
}

// targetsFlag is a repeatable flag whose value is Kind/name, or several of them separated by commas.
type targetsFlag manifest.Targets

func (t *targetsFlag) Type() string   { return "Kind/name" }
func (t *targetsFlag) String() string { return strings.Trim(fmt.Sprint(*t), "[]") }

func (t *targetsFlag) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if err := manifest.Target(name).Validate(); err != nil {
			return err
		}
		*t = append(*t, manifest.Target(name))
	}
	return nil
}
