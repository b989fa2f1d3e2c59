package footprint

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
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
