package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// mapping is a part of the binary's code or constants, as it is in memory.
type mapping struct {
	from, to uintptr
	// written is the KiB that a loader or a debugger has changed, which the file does not hold.
	written int
	// huge is the KiB that is mapped in pieces of 2 MiB.
	huge int
}

// releaseOwnBinary lets go of the binary's pages. Initialising the libraries
// maps most of them, and an idle server runs very little of that code. A page
// is mapped again, from the page cache, when it is used.
//
// A binary that was just written is cached in huge pieces, so that using a
// little keeps all of it resident. Those are evicted, and come back page by page.
func releaseOwnBinary() {
	for _, m := range ownMappings() {
		advice := unix.MADV_DONTNEED
		if m.huge > 0 && syncOwnBinary() == nil {
			advice = unix.MADV_PAGEOUT
		}
		if m.written == 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.from, m.to-m.from, uintptr(advice)) // it is only advice
		}
	}
}

func syncOwnBinary() error {
	binary, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer binary.Close()
	return binary.Sync()
}

func ownMappings() (mappings []mapping) {
	binary, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return nil
	}
	smaps, _ := os.ReadFile("/proc/self/smaps")
	var m mapping
	for line := range strings.Lines(string(smaps)) {
		switch {
		case strings.HasSuffix(line, " "+binary+"\n") && !strings.Contains(strings.Fields(line)[1], "w"):
			_, _ = fmt.Sscanf(line, "%x-%x", &m.from, &m.to)
		case m.to == 0:
		case strings.HasPrefix(line, "VmFlags:"): // the last line of an entry
			mappings, m = append(mappings, m), mapping{}
		default:
			_, _ = fmt.Sscanf(line, "Anonymous: %d", &m.written)
			_, _ = fmt.Sscanf(line, "FilePmdMapped: %d", &m.huge)
		}
	}
	return mappings
}
