package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// operator times `topoform run` on an installed fleet, by how soon it undoes an edit.
func (b *bench) operator(ctx context.Context) error {
	namespace, err := b.namespace(ctx)
	if err != nil {
		return err
	}
	file, err := b.releaseFile(fleet, "namespace: "+namespace, "")
	if err != nil {
		return err
	}
	if _, err := b.time(ctx, b.tools[ours], "apply", "-c", file); err != nil {
		return err
	}

	var log bytes.Buffer
	cmd := b.command(ctx, b.tools[ours].path, "run", "-c", file, "-n", namespace, "--listen", "127.0.0.1:0")
	cmd.Stderr = &log
	start, err := b.repair(ctx, namespace, 0, cmd.Start)
	if cmd.Process == nil {
		return err
	}
	var drift sample
	if err == nil {
		app := 0 // Edits of one object in quick succession would count as a fight.
		drift, err = b.repeat(func() (sample, error) {
			app++
			time.Sleep(settle)
			return b.repair(ctx, namespace, app, func() error { return nil })
		})
	}
	_ = cmd.Process.Signal(os.Interrupt)
	if stopped := cmd.Wait(); err != nil || stopped != nil {
		return fmt.Errorf("%w\n%s", errors.Join(err, stopped), &log)
	}
	b.report.tables = append(b.report.tables, table{"the operator, on fleet", []string{"", "time"}, [][]string{
		{"from its start to a first repair", duration(start.wall)},
		{"from an edit to its repair", duration(drift.wall)},
	}})
	return nil
}

// repair edits one app's ConfigMap, calls then, and waits until the edit is undone.
func (b *bench) repair(ctx context.Context, namespace string, app int, then func() error) (sample, error) {
	configMaps, name := b.cluster.Client.Typed.CoreV1().ConfigMaps(namespace), fmt.Sprintf("app-%04d", app)
	if _, err := configMaps.Patch(ctx, name, types.MergePatchType, []byte(`{"data":{"SERVICE":"edited"}}`), metav1.PatchOptions{}); err != nil {
		return sample{}, err
	}
	return inProcess(func() error {
		if err := then(); err != nil {
			return err
		}
		return wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 30*time.Second, false, func(ctx context.Context) (bool, error) {
			live, err := configMaps.Get(ctx, name, metav1.GetOptions{})
			return err == nil && live.Data["SERVICE"] == name, err
		})
	})
}
