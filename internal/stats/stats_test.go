package stats

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func sampleOf(counts map[float64]int) (s Sample) {
	for value, count := range counts {
		for range count {
			s.Add(value)
		}
	}
	return s
}

func TestKnownValues(t *testing.T) {
	near := func(want, got Interval) { t.Helper(); assert.InDeltaSlice(t, want[:], got[:], 0.0005) }
	near(Interval{0, 0.3085}, sampleOf(map[float64]int{0: 10}).RateInterval())
	near(Interval{0.025, 1}, sampleOf(map[float64]int{1: 1}).RateInterval())
	near(Interval{0.1871, 0.8129}, sampleOf(map[float64]int{0: 5, 1: 5}).RateInterval())
	near(Interval{0.4969, 0.5031}, sampleOf(map[float64]int{0: 50_000, 1: 50_000}).RateInterval())
	assert.InDelta(t, 12.706, studentT(1), 0.001)
	assert.InDelta(t, 1.960, studentT(99_999), 0.001)

	// A sign test draws the line at the same place.
	assert.False(t, sampleOf(map[float64]int{1: 5}).DifferenceInterval().Excludes(0))
	assert.True(t, sampleOf(map[float64]int{1: 6}).DifferenceInterval().Excludes(0))

	assert.InDelta(t, 0.4, PassAtK(5, 2, 1), 1e-12)
	assert.InDelta(t, 0.7, PassAtK(5, 2, 2), 1e-12)
	assert.InDelta(t, 1, PassAtK(5, 2, 4), 1e-12)
	assert.Zero(t, PassAtK(5, 0, 5))
}

// A world draws an item, as its chance of passing in each of two arms.
type world struct {
	draw         func(*rand.Rand) (a, b float64)
	meanA, meanB float64
}

func fixed(a, b float64) world {
	return world{func(*rand.Rand) (float64, float64) { return a, b }, a, b}
}

// allOrNothing has items that always pass or always fail, so that repeats add nothing.
func allOrNothing(a, b float64) world {
	below := func(x, limit float64) float64 {
		if x < limit {
			return 1
		}
		return 0
	}
	return world{func(r *rand.Rand) (float64, float64) { x := r.Float64(); return below(x, a), below(x, b) }, a, b}
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	const batches = 1000
	worlds := []world{
		fixed(0.5, 0.5), fixed(0.02, 0.1), fixed(0.97, 0.6), allOrNothing(0.3, 0.35), allOrNothing(0.05, 0.8), allOrNothing(0.95, 0.5),
		{func(r *rand.Rand) (float64, float64) { x := r.Float64(); return x, x * x }, 0.5, 1.0 / 3},
	}
	random := rand.New(rand.NewPCG(1, 2))
	rate := func(chance float64, repeats int) float64 {
		passes := 0
		for range repeats {
			if random.Float64() < chance {
				passes++
			}
		}
		return float64(passes) / float64(repeats)
	}
	leastRate, leastDifference := batches, batches
	for n, w := range worlds {
		for _, size := range [][2]int{{1, 5}, {3, 1}, {5, 3}, {10, 1}, {10, 10}, {30, 3}, {164, 1}} {
			rates, differences := 0, 0
			for range batches {
				var ofA, paired Sample
				for range size[0] {
					a, b := w.draw(random)
					a, b = rate(a, size[1]), rate(b, size[1])
					ofA.Add(a)
					paired.Add(b - a)
				}
				if !ofA.RateInterval().Excludes(w.meanA) {
					rates++
				}
				if !paired.DifferenceInterval().Excludes(w.meanB - w.meanA) {
					differences++
				}
			}
			// The simulation's own error is 0.7%.
			which := fmt.Sprint("world ", n, ", items and repeats ", size)
			assert.GreaterOrEqual(t, rates, 935, which)
			assert.GreaterOrEqual(t, differences, 935, which)
			leastRate, leastDifference = min(leastRate, rates), min(leastDifference, differences)
		}
	}
	t.Logf("of %d, the worst case covered %d rates and %d differences", batches, leastRate, leastDifference)
}
