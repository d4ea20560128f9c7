package testkubelet

import (
	"os"
	"syscall"
)

// confine runs a process chrooted into root, so that it has its own /etc/hosts and mount paths.
func confine(root string) (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Chroot: root, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		// In a new user namespace, an unprivileged user may call chroot.
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes, nil
}
