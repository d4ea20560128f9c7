package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// betweenEdits lets the operator become idle again.
const betweenEdits = time.Second

// timeOperator runs `topoform run` on an installed fleet, and measures how soon it repairs an edited object.
func (b *bench) timeOperator(ctx context.Context) error {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return err
	}
	path, err := filepath.Abs(fleet.path)
	if err != nil {
		return err
	}
	file, err := b.writeYAML("operator.yaml", mapping{"releases": []mapping{{"name": "app", "namespace": namespace, "chart": path, "wait": false}}})
	if err != nil {
		return err
	}
	if err := b.runUntimed(ctx, b.tools[topoform].args("apply", "-c", file)); err != nil {
		return err
	}

	var log bytes.Buffer
	cmd := b.command(ctx, b.tools[topoform].path, "run", "-c", file, "-n", namespace, "--listen", "127.0.0.1:0")
	cmd.Stderr = &log
	start, err := b.timeRepair(ctx, namespace, 0, cmd.Start)
	if cmd.Process == nil {
		return err
	}
	var drift sample
	if err == nil {
		app := 0 // Each run edits another object, because the operator backs off from one that keeps changing.
		drift, err = b.repeat(func() (sample, error) {
			app++
			time.Sleep(betweenEdits)
			return b.timeRepair(ctx, namespace, app, func() error { return nil })
		})
	}
	_ = cmd.Process.Signal(os.Interrupt)
	err = errors.Join(err, cmd.Wait())
	if err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}
	t := table{title: "The operator, on fleet", header: []string{"Interval", "Time"}}
	t.addRow("From its start to its first repair", duration(start.wall))
	t.addRow("From an edit to the repair", duration(drift.wall))
	b.report.addTable(t)
	return nil
}

// timeRepair edits one app's ConfigMap, calls afterEdit, and waits until the edit is undone.
func (b *bench) timeRepair(ctx context.Context, namespace string, app int, afterEdit func() error) (sample, error) {
	configMaps := b.cluster.Client.Typed.CoreV1().ConfigMaps(namespace)
	name := fmt.Sprintf("app-%04d", app)
	if _, err := configMaps.Patch(ctx, name, types.MergePatchType, []byte(`{"data":{"SERVICE":"edited"}}`), metav1.PatchOptions{}); err != nil {
		return sample{}, err
	}
	return timeInProcess(func() error {
		if err := afterEdit(); err != nil {
			return err
		}
		return wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 30*time.Second, false, func(ctx context.Context) (bool, error) {
			live, err := configMaps.Get(ctx, name, metav1.GetOptions{})
			return err == nil && live.Data["SERVICE"] == name, err
		})
	})
}
