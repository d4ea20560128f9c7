package etcd

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/snapshot"
)

// readerStartTimeout is long enough to copy the largest database on a slow disk.
const readerStartTimeout = 5 * time.Minute

// backUpVolume backs up a member that restarted without a quorum and therefore serves no clients. Such a member does
// not write either, so a reader pod on the same node can copy its database and serve a snapshot of the copy.
func (s *session) backUpVolume(ctx context.Context, o *observation, from dataSource, to snapshot.Store) (Backup, error) {
	pods, member := s.client.Typed.CoreV1().Pods(o.set.Namespace), o.pods[from.ordinal]
	reader, err := pods.Create(ctx, o.set.readerPod(member, from.ordinal), metav1.CreateOptions{FieldManager: fieldManager})
	if err != nil {
		return Backup{}, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
		defer cancel()
		_ = pods.Delete(ctx, reader.Name, *metav1.NewDeleteOptions(1))
	}()
	throughReader, err := s.awaitReader(ctx, *o, from.ordinal, reader.Name)
	if err != nil {
		return Backup{}, fmt.Errorf("pod %s: %w", reader.Name, err)
	}
	revision, err := s.revisionFromMetrics(ctx, member)
	if err != nil {
		return Backup{}, err
	}
	if revision != from.revision {
		return Backup{}, errors.New("the member resumed writing while its database was being copied")
	}
	return s.backUpMember(ctx, throughReader, from, to)
}

// awaitReader waits until the reader pod responds. It returns a copy of the observation in which the reader replaces
// the member's pod, so that connect reaches the reader.
func (s *session) awaitReader(ctx context.Context, o observation, ordinal int, name string) (*observation, error) {
	ctx, cancel := context.WithTimeout(ctx, readerStartTimeout)
	defer cancel()
	for waitReason := ""; ; parallel.Sleep(ctx, 250*time.Millisecond) {
		pod, err := s.client.Typed.CoreV1().Pods(o.set.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("%s: %w", waitReason, context.Cause(ctx))
		case err != nil:
			return nil, err
		case pod.Status.Phase == corev1.PodFailed:
			return nil, errors.New(podFailureReason(pod))
		}
		state, reason := podStateOf(pod)
		if state < podRunning {
			waitReason = reason
			continue
		}
		o.pods[ordinal] = pod
		_, err = s.memberStatus(ctx, &o, ordinal)
		if err == nil || isTLSFailure(err) {
			return &o, err
		}
		waitReason = err.Error()
		s.disconnect(ordinal)
	}
}

// readerPod runs on the member's node, where the volume is attached. If topoform is killed, the reader stops at its
// deadline and is garbage collected with the member's pod.
func (s *memberSet) readerPod(member *corev1.Pod, ordinal int) *corev1.Pod {
	pod := s.helperPod(metav1.ObjectMeta{
		GenerateName:    s.Name + "-backup-",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: member.Name, UID: member.UID}},
	}, map[string]string{sourceMount: s.claimName(ordinal)})
	spec, server := &pod.Spec, &pod.Spec.Containers[0]
	spec.NodeName = member.Spec.NodeName
	spec.ActiveDeadlineSeconds = new(int64(BackupTimeout.Seconds()))
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "copy", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	server.VolumeMounts = append(server.VolumeMounts, corev1.VolumeMount{Name: "copy", MountPath: targetMount})
	server.Image = etcdContainer(member.Spec).Image // The template's image may be unable to read this data.
	data := "--data-dir=" + path.Join(targetMount, dataDir)

	copier := *server
	copier.Name = "copy"
	copier.Command = []string{"etcdutl"}
	copier.Args = []string{"snapshot", "restore", path.Join(sourceMount, dataDir, databaseFile), data, "--skip-hash-check"}
	spec.InitContainers = []corev1.Container{copier}
	server.Args = append(s.tlsFlags(""), data,
		"--listen-client-urls="+s.listenURL(), "--advertise-client-urls="+s.url(ordinal, clientPort), "--listen-peer-urls=http://127.0.0.1:0")
	return pod
}
