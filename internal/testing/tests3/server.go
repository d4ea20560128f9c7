// Package tests3 runs a real S3 server, SeaweedFS, on loopback.
package tests3

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// The server's one bucket, and the only credentials that it accepts.
const (
	Bucket    = "backups"
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
)

// Server is an S3 server that runs until its test ends.
type Server struct {
	URL    string
	Client *s3.Client
}

// Variables returns the AWS environment variables that point a client at this URL and at no other host.
func Variables(url string) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url, "AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey, "AWS_SESSION_TOKEN": "", "AWS_CA_BUNDLE": "",
	}
}

// Start runs a server, and returns once its bucket accepts writes.
func Start(t testing.TB) *Server {
	t.Helper()
	weed, dir := testcluster.Program(t, "seaweedfs", "weed"), t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.raftHashicorp", "-master.electionTimeout=200ms", "-master.heartbeatInterval=100ms",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	var log strings.Builder
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ready := false
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if !ready {
			t.Log(log.String())
		}
	})

	s := &Server{URL: fmt.Sprintf("http://127.0.0.1:%d", ports[0])}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.URL, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey}, nil
		}),
	})
	testcluster.Eventually(t, func() error {
		_, _ = s.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(Bucket)}) // The write below reports any failure.
		_, err := s.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("ready")})
		return err
	})
	ready = true
	return s
}

func freePorts(t testing.TB, n int) (ports []int) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
