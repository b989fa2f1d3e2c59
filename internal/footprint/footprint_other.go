//go:build !linux

package footprint

import "context"

// ShedWhenIdle leaves the matter to the runtime, which gives memory back more slowly.
func ShedWhenIdle(context.Context) {}
