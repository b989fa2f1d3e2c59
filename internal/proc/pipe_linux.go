package proc

import "golang.org/x/sys/unix"

// widenPipe lets a fast writer get further ahead, if the system allows it.
func widenPipe(fd uintptr, size int) {
	_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size)
}
