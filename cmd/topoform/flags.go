package main

import (
	"cmp"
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

// releaseUse is the usage of RELEASE, to follow a command's name.
const releaseUse = " (NAME CHART | -c FILE [NAME...])"

// releaseFlags turns RELEASE and its flags into specs.
type releaseFlags struct {
	*fileFlags

	// file is the release file, once specs has read it.
	file *release.File

	// flagged holds the flags that are a spec's fields as they stand, and the rest what must be converted.
	flagged     release.Spec
	values, fit []string
	wait        bool
}

// addReleaseFlags gives cmd the flags that say what to render.
func addReleaseFlags(cmd *cobra.Command, g *globals) *releaseFlags {
	f := &releaseFlags{fileFlags: addFileFlags(cmd, g).withSelectors()}
	flags, s := cmd.Flags(), &f.flagged

	flags.StringVar(&s.Version, "version", "", "chart version, or a range such as ^2.0 (default: the newest)")
	flags.StringVar(&s.Repo, "repo", "", "URL of the repository in which CHART is a name")
	flags.StringVar(&s.Username, "username", "", "user name for the chart's repository")
	flags.StringVar(&s.Password, "password", "", "password for the chart's repository")
	flags.StringVar(&s.CAFile, "ca-file", "", "CA bundle that verifies the chart's repository")
	flags.StringVar(&s.CertFile, "cert-file", "", "client certificate for the chart's repository")
	flags.StringVar(&s.KeyFile, "key-file", "", "key of that client certificate")
	flags.BoolVar(&s.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "do not verify the certificate of the chart's repository")
	flags.BoolVar(&s.PlainHTTP, "plain-http", false, "reach the chart's registry without TLS")

	addHelmFlag(cmd, &s.Helm)
	flags.StringSliceVarP(&f.values, "values", "f", nil, "values file; one named *.gotmpl is computed from the topology; repeatable")
	flags.StringArrayVar(&s.Set, "set", nil, "set values, as key1=val1,key2=val2; repeatable")
	flags.StringArrayVar(&s.SetString, "set-string", nil, "as --set, but every value is a string")
	flags.StringArrayVar(&s.SetJSON, "set-json", nil, "as --set, but every value is JSON")
	flags.StringArrayVar(&s.SetFile, "set-file", nil, "as --set, but every value is read from a file")
	flags.StringArrayVar(&s.SetLiteral, "set-literal", nil, "set one string exactly as written")
	flags.BoolVar(&s.SkipSchemaValidation, "skip-schema-validation", false, "ignore every values.schema.json")

	flags.StringVar(&s.Topology, "topology", "", "a profile such as HighlyAvailable, a file from 'topoform detect', or cluster")
	flags.StringVar(&s.KubeVersion, "kube-version", "", "Kubernetes version to assume without a cluster")
	flags.StringSliceVarP(&s.APIVersions, "api-versions", "a", nil, "more API versions to assume without a cluster")

	flags.StringVar(&s.PostRenderer, "post-renderer", "", "program that reads the manifests and prints changed ones")
	flags.StringArrayVar(&s.PostRendererArgs, "post-renderer-args", nil, "argument for the post-renderer; repeatable")
	flags.StringArrayVar(&f.fit, "fit", nil, "fit objects to the topology, as replicas=Deployment/api; also disruption, evictable, proxy, restart, trafficDistribution")
	flags.BoolVar(&s.NoHooks, "no-hooks", false, "leave out the chart's hooks")
	flags.BoolVar(&s.SkipCRDs, "skip-crds", false, "when applying, leave out the chart's crds/")
	flags.BoolVar(&s.CreateNamespace, "create-namespace", false, "when applying, create the namespace if it is missing")

	complete(cmd, "topology", completeTopologies)
	return f
}

// withApplyFlags adds the flags that say how to apply, for apply and diff.
func (f *releaseFlags) withApplyFlags() *releaseFlags {
	flags, s := f.cmd.Flags(), &f.flagged
	flags.BoolVar(&s.Adopt, "adopt", false, "take over a Helm release of this name, or objects that already exist")
	flags.Var((*targetsFlag)(&s.AllowDelete), "allow-delete", "let these CRDs, namespaces or volumes be deleted; repeatable")
	flags.Var((*targetsFlag)(&s.Recreate), "recreate", "delete and create these objects if an immutable field changes; repeatable")
	flags.Var((*targetsFlag)(&s.Regenerate), "regenerate", "draw these objects' passwords and certificates anew; repeatable")
	addWaitFlag(flags, &f.wait, "wait until the release is healthy")
	flags.Var((*targetsFlag)(&s.NoWait), "no-wait", "do not wait for these objects; repeatable")
	flags.DurationVar(&s.Timeout, "timeout", release.DefaultTimeout, "how long the release may take")
	flags.BoolVar(&s.Atomic, "atomic", false, "return to the last healthy revision if the upgrade fails")
	flags.BoolVar(&s.Test, "test", false, "run the chart's tests once the release is healthy")
	addServerSideFlags(flags)
	return f
}

// specs returns the releases that the arguments name. A flag adds to a release file's lists and overrides
// its other keys. Call it before globals.connect, since the file may choose the kubeconfig context.
func (f *releaseFlags) specs(args []string) ([]release.Spec, error) {
	specs, err := f.named(args)
	if err != nil {
		return nil, err
	}
	return f.withFlags(specs)
}

func (f *releaseFlags) withFlags(specs []release.Spec) ([]release.Spec, error) {
	given := f.flagged
	for _, file := range f.values {
		given.Values = append(given.Values, release.Layer{File: file})
	}
	for _, flag := range f.fit {
		rule, err := fit.ParseFlag(flag)
		if err != nil {
			return nil, fmt.Errorf("--fit: %w", err)
		}
		given.Fit = append(given.Fit, rule)
	}
	if strings.EqualFold(given.Topology, release.ClusterTopology) {
		given.Topology = release.ClusterTopology
	}
	if f.cmd.Flags().Changed("wait") {
		given.Wait = &f.wait
	}
	forOneChart := cmp.Or(given.Version, given.Repo)
	if f.globals.bundles.opened == nil { // With a bundle, these are for its registry.
		forOneChart = cmp.Or(forOneChart, given.Username, given.Password)
	}
	if len(specs) > 1 && forOneChart != "" {
		return nil, errors.New("--version, --repo, --username and --password are for one chart; name one release after -c FILE")
	}
	specs = slices.Clone(specs)
	for i := range specs {
		given.Namespace = specs[i].Namespace // -n has had its say.
		specs[i] = specs[i].With(given, f.changed)
		if given.Version != "" || given.Repo != "" { // The flag wins over the lock.
			specs[i].Digest = ""
		}
		if err := specs[i].Validate(); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

func (f *releaseFlags) named(args []string) (specs []release.Spec, err error) {
	switch given, err := f.given(); {
	case err != nil:
		return nil, err
	case !given && len(args) != 2:
		return nil, usageError(f.cmd, errors.New("give a release as NAME CHART, or a release file with -c"))
	case !given:
		return []release.Spec{{Name: args[0], Chart: args[1], Namespace: f.globals.namespace()}}, nil
	}
	f.file, specs, err = f.releases(f.cmd.Context(), args)
	return specs, err
}

// changed reports whether the flag of a release's key was given. The flag of createNamespace is --create-namespace.
func (f *releaseFlags) changed(key string) (changed bool) {
	f.cmd.Flags().Visit(func(flag *pflag.Flag) {
		changed = changed || strings.EqualFold(strings.ReplaceAll(flag.Name, "-", ""), key)
	})
	return changed
}

// targetsFlag is a repeatable Kind/name.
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
