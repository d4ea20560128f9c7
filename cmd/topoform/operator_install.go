package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/internal/feature/rbac"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// maxPacked leaves room for keys in the operator's Secret.
const maxPacked = 960 << 10

// dropKey is the argument of --set that turns off the operator's signature check.
const dropKey = "bundle.publicKey="

// operatorValues are the values of builtin:operator that the install command sets.
type operatorValues struct {
	Image       string            `json:"image"`
	Environment string            `json:"environment,omitempty"`
	AgeKey      string            `json:"ageKey,omitempty"`
	RBAC        *rbac.Permissions `json:"rbac"`
	Bundle      struct {
		Location          string   `json:"location,omitempty"`
		Interval          string   `json:"interval,omitempty"`
		PublicKey         string   `json:"publicKey,omitempty"`
		Login             string   `json:"login,omitempty"`
		CA                string   `json:"ca,omitempty"`
		PlainHTTP         bool     `json:"plainHTTP,omitempty"`
		AllowEnv          []string `json:"allowEnv,omitempty"`
		AllowPostRenderer bool     `json:"allowPostRenderer,omitempty"`
		Packed            []byte   `json:"packed,omitempty"`
	} `json:"bundle"`
}

type installFlags struct {
	*fileFlags

	image, ageKeyFile string
	interval          time.Duration
	// chart has the user's own values for builtin:operator.
	chart  release.Spec
	values []string
	wait   bool
}

func newOperatorInstallCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [NAME] -c FILE --image IMAGE",
		Short: "Install or update the operator, with its release file or bundle and the permissions that it needs",
		Long: `Apply builtin:operator as the release NAME. Work out which permissions the releases need, and grant them.
A release file is packed together with every file that it names. For a bundle, the operator follows the tag.

Run it again after a change of the file, or when the operator says that a new bundle needs more permissions.
The keys and the login that it was given before are kept unless you give others.`,
		Example: `  # From a release file
  topoform operator install -c topoform.yaml -n topoform --image registry.example.com/topoform:1

  # Follow a tag, take only signed bundles, and open their encrypted values
  topoform operator install -c oci://registry.example.com/platform/fleet:stable -e edge -n topoform \
    --image registry.example.com/topoform:1 --verify-key cosign.pub --age-key edge.key`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &installFlags{fileFlags: addFileFlags(cmd, g)}
	changes := addChangeFlags(cmd, g)
	flags := cmd.Flags()
	flags.StringVar(&f.image, "image", "", "image of topoform, as 'make image' builds it")
	flags.DurationVar(&f.interval, "interval", 0, "longest time between two polls of a bundle's tag (default 1m)")
	flags.StringVar(&f.ageKeyFile, "age-key", "", "file of the age key with which the operator opens encrypted values")
	flags.String("username", "", "user name for the bundle's registry, which the operator is given too")
	flags.String("password", "", "password for the bundle's registry")
	flags.StringSliceVarP(&f.values, "values", "f", nil, "file of more values for builtin:operator; repeatable")
	flags.StringArrayVar(&f.chart.Set, "set", nil, "set more values for builtin:operator; repeatable")
	addWaitFlag(flags, &f.wait, "wait until the operator's pods are ready")
	flags.DurationVar(&f.chart.Timeout, "timeout", release.DefaultTimeout, "how long the installation may take")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case f.image == "":
			return usageError(cmd, errors.New("give the operator's image with --image"))
		case f.interval < 0 || f.interval > 0 && !bundle.IsReference(f.config):
			return usageError(cmd, errors.New("--interval takes a time above zero, and is for a bundle: -c oci://…"))
		}
		file, err := f.loadEnvironment(cmd.Context())
		if err != nil {
			return err
		}
		spec := f.chart
		spec.Name, spec.Namespace = operatorName(args), g.namespace()
		spec.Chart = "builtin:operator"
		spec.CreateNamespace = true
		if flags.Changed("wait") {
			spec.Wait = &f.wait
		}
		return changes.runOne(spec, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			values, err := f.operatorValues(ctx, runner, file, spec)
			if err != nil {
				return nil, err
			}
			spec.Values = []release.Layer{{Inline: values}}
			for _, path := range f.values {
				spec.Values = append(spec.Values, release.Layer{File: path})
			}
			prepared, err := prepareWithTimeout(ctx, spec)
			if err != nil {
				return nil, err
			}
			return runner.Apply(ctx, prepared, release.ApplyOptions{})
		})
	}
	return cmd
}

func (f *installFlags) operatorValues(ctx context.Context, runner *release.Runner, file *release.File, self release.Spec) (map[string]any, error) {
	if slices.ContainsFunc(file.Releases, self.Is) {
		return nil, fmt.Errorf("the release file has a release called %s in namespace %s; give the operator another NAME", self.Name, self.Namespace)
	}
	values := &operatorValues{Image: f.image, Environment: file.Environment.Name}
	if err := f.addSource(ctx, values); err != nil {
		return nil, err
	}
	if err := f.addSecrets(ctx, runner.Cluster, self, values); err != nil {
		return nil, err
	}
	if err := f.verifyWithKeptKey(ctx, values.Bundle.PublicKey); err != nil {
		return nil, fmt.Errorf("%w\nthe operator keeps its key; give another with --verify-key, or drop it with --set %s", err, dropKey)
	}
	releases, err := prepareRedacted(ctx, file.Releases)
	if err != nil {
		return nil, err
	}
	for _, prepared := range releases {
		// With -f or --set, the user may be mounting the key from a Secret of their own.
		if values.AgeKey == "" && len(f.values)+len(f.chart.Set) == 0 && readsEncryptedFiles(ctx, prepared) {
			return nil, fmt.Errorf("release %s reads encrypted files; give the operator its key with --age-key FILE", prepared.Spec.Name)
		}
	}
	values.RBAC, err = f.derivePermissions(ctx, runner, file, self, releases)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	var inline map[string]any
	err = json.Unmarshal(encoded, &inline)
	return inline, err
}

func (f *installFlags) addSource(ctx context.Context, values *operatorValues) error {
	if source := &values.Bundle; bundle.IsReference(f.config) {
		trust := f.globals.bundles.trust
		source.Location = f.config
		source.PlainHTTP = registryAccess(f.cmd.Flags()).PlainHTTP
		source.AllowEnv, source.AllowPostRenderer = trust.Variables, trust.PostRenderer
		if f.interval > 0 {
			source.Interval = f.interval.String()
		}
		return nil
	}
	artifact, err := bundle.Pack(ctx, f.config)
	if err != nil {
		return err
	}
	for _, warning := range artifact.Warnings {
		fmt.Fprintln(f.cmd.ErrOrStderr(), "Warning:", warning)
	}
	values.Bundle.Packed = artifact.Bytes()
	if size := len(values.Bundle.Packed); size > maxPacked {
		return fmt.Errorf("packed, %s and its charts take %d KiB, and a Secret holds %d; publish it with topoform push, and install from there",
			f.config, size>>10, maxPacked>>10)
	}
	// A bundle may not do all that a release file may, such as read values from a URL. Fail now, and not in the pod.
	opened, err := artifact.Open(bundle.Trust{PostRenderer: true, SOPS: true, Variables: []string{"*"}})
	if err != nil {
		return err
	}
	return opened.Close()
}

// addSecrets sets the keys, the CA and the login. Those with no flag are kept from the previous install, so that a
// forgotten flag never turns a check off.
func (f *installFlags) addSecrets(ctx context.Context, client *cluster.Client, self release.Spec, values *operatorValues) error {
	existing, err := client.Typed.CoreV1().Secrets(self.Namespace).Get(ctx, self.Name, metav1.GetOptions{})
	if cluster.IgnoreNotFound(err) != nil {
		return err
	}
	var failures error
	read := func(path, key string) string {
		if path == "" {
			return string(existing.Data[key])
		}
		content, err := text.ReadBytes(path)
		failures = errors.Join(failures, err)
		return string(content)
	}
	values.AgeKey = read(f.ageKeyFile, "age.key")
	if source := &values.Bundle; source.Location != "" {
		access := registryAccess(f.cmd.Flags())
		source.PublicKey = read(f.globals.bundles.keyFile, "cosign.pub")
		source.CA = read(access.CAFile, "ca.crt")
		source.Login = string(existing.Data["config.json"])
		if access.Username != "" {
			source.Login = dockerLogin(source.Location, access.Username, access.Password)
		}
	}
	return failures
}

// verifyWithKeptKey checks the bundle against the previous install's key when --verify-key is not given, so that no
// permission is granted for a bundle that the operator would refuse.
func (f *installFlags) verifyWithKeptKey(ctx context.Context, key string) error {
	bundles := &f.globals.bundles
	if key == "" || bundles.keyFile != "" || slices.Contains(strings.Split(strings.Join(f.chart.Set, ","), ","), dropKey) {
		return nil
	}
	keys, err := bundle.ParseKeys([]byte(key))
	if err != nil {
		return err
	}
	registry, err := bundles.registry(f.config)
	if err != nil {
		return err
	}
	return registry.Verify(ctx, bundles.opened.Digest, keys)
}

// dockerLogin returns a config.json with a login for the bundle's registry alone.
func dockerLogin(location, username, password string) string {
	type login struct {
		Auth string `json:"auth"`
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(location, "oci://"), "/")
	config, _ := json.Marshal(map[string]map[string]login{"auths": {
		credentials.ServerAddressFromRegistry(host): {base64.StdEncoding.EncodeToString([]byte(username + ":" + password))},
	}})
	return string(config)
}

// readsEncryptedFiles reports whether a release reads values or manifests that SOPS has encrypted. It ignores render
// errors, which derivePermissions reports.
func readsEncryptedFiles(ctx context.Context, prepared *release.Prepared) bool {
	env, err := prepared.Spec.Offline()
	if err != nil {
		return false
	}
	output, err := prepared.Render(ctx, env)
	return err == nil && len(output.Secrets) > 0
}

// derivePermissions returns the permissions for this cluster, for every other topology that it may get, and for pruning
// what is installed.
func (f *installFlags) derivePermissions(ctx context.Context, runner *release.Runner, file *release.File, self release.Spec, releases []*release.Prepared) (*rbac.Permissions, error) {
	options, err := fileRBACOptions(f.cmd, file)
	if err != nil {
		return nil, err
	}
	facts, api, err := detect(ctx, f.globals, topology.Options{Need: topology.NeedShape})
	if err != nil {
		return nil, err
	}
	options.Operator = true
	options.Facts = append(options.Facts, facts)
	options.API = api
	options.Cluster = runner.Cluster
	options.Installed = installedOperator{runner, "topoform:" + self.Namespace + ":" + self.Name}
	return rbac.Derive(ctx, releases, options)
}

// installedOperator reads what an earlier install and its operator have left on the cluster.
type installedOperator struct {
	runner *release.Runner
	// roleName is the name that builtin:operator gives its ClusterRole and its Roles.
	roleName string
}

func (o installedOperator) Inventory(ctx context.Context, spec release.Spec) (apply.Inventory, error) {
	status, _, err := o.runner.Repairer(spec.Namespace, spec.Name).Read(ctx)
	if err != nil {
		return nil, err
	}
	return status.Inventory, nil
}

// Rules can be trusted, unlike a record, because Kubernetes lets a user write only roles whose permissions that user
// has.
func (o installedOperator) Rules(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error) {
	client := o.runner.Cluster.Typed.RbacV1()
	if namespace == "" {
		role, err := client.ClusterRoles().Get(ctx, o.roleName, metav1.GetOptions{})
		return role.Rules, cluster.IgnoreNotFound(err)
	}
	role, err := client.Roles(namespace).Get(ctx, o.roleName, metav1.GetOptions{})
	return role.Rules, cluster.IgnoreNotFound(err)
}
