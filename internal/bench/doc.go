// Package bench holds the benchmarks of the whole product. Each runs the real
// binary, measures its peer or baseline in the same run, and reports the ratio.
// `make bench` runs them all; docs/performance.md has the targets and the figures.
package bench
