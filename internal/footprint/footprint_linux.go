package footprint

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A process that allocates less than quietBytes in a quietPeriod is idle.
	quietPeriod = 1500 * time.Millisecond
	quietBytes  = 32 << 10
	// worthShedding is the growth below which a collection would cost more than it frees.
	worthShedding = 6 << 20
)

// ShedWhenIdle gives memory back after each burst of work, until ctx ends.
func ShedWhenIdle(ctx context.Context) {
	ticker := time.NewTicker(quietPeriod)
	defer ticker.Stop()
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	var lean int
	for {
		metrics.Read(allocated)
		if allocated[0].Value.Uint64()-before < quietBytes && resident() > lean+worthShedding {
			debug.FreeOSMemory()
			unmapOwnBinary()
			lean = resident()
		}
		before = allocated[0].Value.Uint64()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func resident() int {
	var size, pages int
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * os.Getpagesize()
}

// unmapOwnBinary lets go of the binary's code and constants. Initialising the
// libraries maps nearly all of them, in pieces of up to 2 MiB, and an idle server
// runs very little. They stay in the page cache until the kernel needs the room,
// and are mapped again when they are used.
func unmapOwnBinary() {
	binary, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var from, to uintptr
	for line := range strings.Lines(string(mappings)) {
		switch {
		case strings.HasSuffix(line, " "+binary+"\n") && !strings.Contains(strings.Fields(line)[1], "w"):
			_, _ = fmt.Sscanf(line, "%x-%x", &from, &to)
		case strings.HasPrefix(line, "Anonymous:"):
			// A mapping that the loader or a debugger has written to holds more than the file does.
			if from < to && strings.Fields(line)[1] == "0" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
			}
			from, to = 0, 0
		}
	}
}
