package testkubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A real kubelet keeps this much of a failed container's log as its termination message.
const terminationMessageBytes = 2048

// process is one run of a container.
type process struct {
	cmd     *exec.Cmd
	logFile string
	started metav1.Time
	probes  probes

	done   chan struct{}
	exited time.Time
}

// supervise starts, probes and restarts a pod's container, and returns its status.
func (w *worker) supervise(ctx context.Context, pod *corev1.Pod, image Image) corev1.ContainerStatus {
	container := &pod.Spec.Containers[0]
	status := func(state corev1.ContainerState, ready bool) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: state, Ready: ready, RestartCount: w.restarts, LastTerminationState: w.lastExit}
	}
	p := w.process.Load()
	if p != nil && p.alive() {
		if p.probes.due() {
			_ = w.sandbox.refresh(pod) // The old files stay while a source is missing.
		}
		ready, live := p.probes.check(ctx, container, w.address)
		if !live {
			_ = p.cmd.Process.Kill()
		}
		return status(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.started}}, ready)
	}
	stalled := w.kubelet.outcome(pod).State == Stalled
	if p != nil {
		exit := p.termination(container)
		if !restarts(pod, exit.Terminated.ExitCode) {
			return status(exit, false)
		}
		w.lastExit = exit
		// A tenth of a real kubelet's back-off.
		if stalled || time.Since(p.exited) < time.Second<<min(w.restarts, 5) {
			return status(backingOff(), false)
		}
	}
	if stalled {
		return status(waiting("ContainerCreating", ""), false)
	}
	if err := w.start(ctx, pod, image); err != nil {
		return status(waiting("CreateContainerError", err.Error()), false)
	}
	if p != nil {
		w.restarts++
	}
	return w.supervise(ctx, pod, image)
}

func (w *worker) start(ctx context.Context, pod *corev1.Pod, image Image) (err error) {
	if len(pod.Spec.Containers) > 1 {
		return errors.New("the test kubelet runs pods of one container")
	}
	if w.sandbox == nil {
		w.sandbox, err = w.kubelet.newSandbox(ctx, pod, image)
		if err != nil {
			return err
		}
	}
	if err := w.sandbox.refresh(pod); err != nil {
		return err
	}
	if err := w.initialize(ctx, pod, image); err != nil {
		return err
	}
	cmd, err := w.command(ctx, pod, &pod.Spec.Containers[0], image)
	if err != nil {
		return err
	}
	log, err := os.CreateTemp(w.kubelet.dir, pod.Name+"-*.log")
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return err
	}
	p := &process{cmd: cmd, logFile: log.Name(), started: now(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The exit code is in cmd.ProcessState.
		p.exited = time.Now()
		close(p.done)
	}()
	w.process.Store(p)
	return nil
}

// initialize runs the init containers that have not succeeded yet, with the image and the mounts of the main one.
func (w *worker) initialize(ctx context.Context, pod *corev1.Pod, image Image) error {
	for ; w.initialized < len(pod.Spec.InitContainers); w.initialized++ {
		cmd, err := w.command(ctx, pod, &pod.Spec.InitContainers[w.initialized], image)
		if err != nil {
			return err
		}
		output, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	return nil
}

// canConfine checks that this machine allows confine. It starts a program that does not exist: "not found" means that
// the chroot itself succeeded.
func canConfine(root string) (err error) {
	cmd := &exec.Cmd{Path: "/absent"}
	cmd.SysProcAttr, err = confine(root)
	if err != nil {
		return err
	}
	if err := cmd.Run(); !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("running pods needs root or user namespaces: %w", err)
	}
	return nil
}

// stop ends the pod's process and releases its volumes.
func (w *worker) stop(grace time.Duration) {
	if p := w.process.Load(); p != nil {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-p.done:
		case <-time.After(grace):
			_ = p.cmd.Process.Kill()
			<-p.done
		}
	}
	if w.sandbox != nil {
		w.sandbox.remove()
		w.sandbox = nil
	}
}

func (p *process) alive() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *process) termination(container *corev1.Container) corev1.ContainerState {
	exit := &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: p.started, FinishedAt: metav1.NewTime(p.exited).Rfc3339Copy()}
	if code := p.cmd.ProcessState.ExitCode(); code != 0 {
		exit.Reason, exit.ExitCode = "Error", int32(code)
		if code < 0 {
			exit.ExitCode = 128 + int32(syscall.SIGKILL)
		}
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			log := p.log()
			exit.Message = log[max(0, len(log)-terminationMessageBytes):]
		}
	}
	return corev1.ContainerState{Terminated: exit}
}
