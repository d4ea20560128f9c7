//go:build !linux

package testkubelet

import (
	"errors"
	"syscall"
)

func confine(string) (*syscall.SysProcAttr, error) {
	return nil, errors.New("the test kubelet runs processes only on Linux")
}
