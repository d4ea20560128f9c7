package testkubelet

import (
	"os"
	"syscall"
)

// confine makes root a process's whole file system, so that it has its own /etc/hosts and mount paths.
func confine(root string) (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Chroot: root, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		// In a user namespace of its own, any user may change root.
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes, nil
}
