// Package stats estimates pass rates and their differences. Its unit is the item and
// never the trial, since the trials of one item are alike. docs/grading.md has the method.
package stats

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// tail is what a 95% interval leaves out on each side.
const tail = 0.025

// Interval is a 95% confidence interval.
type Interval [2]float64

// Excludes reports whether a value lies outside the interval.
func (i Interval) Excludes(value float64) bool { return value < i[0] || value > i[1] }

// Sample sums up one value for each item. Its zero value has none.
type Sample struct {
	Items        int
	sum, squares float64
}

// Add takes in an item's value.
func (s *Sample) Add(value float64) {
	s.Items++
	s.sum += value
	s.squares += value * value
}

// Mean needs at least one item.
func (s Sample) Mean() float64 { return s.sum / float64(s.Items) }

// RateInterval is that of the mean of values from 0 to 1. It is Clopper and Pearson's, with the sum for
// the successes: values between the ends vary less than 0s and 1s do, so it errs on the wide side.
func (s Sample) RateInterval() Interval {
	passed, failed := s.sum, float64(s.Items)-s.sum
	interval := Interval{0, 1}
	if passed > 0 {
		interval[0] = mathext.InvRegIncBeta(passed, failed+1, tail)
	}
	if failed > 0 {
		interval[1] = mathext.InvRegIncBeta(passed+1, failed, 1-tail)
	}
	return interval
}

// DifferenceInterval is that of the mean of paired differences, from -1 to 1. As Bonett and Price do, it adds one
// imagined item for each side, so that items which all agree do not make it narrow. It takes Student's t for z.
func (s Sample) DifferenceInterval() Interval {
	if s.Items < 2 {
		return Interval{-1, 1}
	}
	n := float64(s.Items + 2)
	centre := s.sum / n
	variance := (s.squares+2)/n - centre*centre
	reach := studentT(s.Items-1) * math.Sqrt(variance/n)
	return Interval{max(centre-reach, -1), min(centre+reach, 1)}
}

// studentT returns the value that Student's t exceeds with the probability tail.
func studentT(freedom int) float64 {
	x := mathext.InvRegIncBeta(float64(freedom)/2, 0.5, 2*tail)
	return math.Sqrt(float64(freedom) * (1 - x) / x)
}

// PassAtK is the unbiased estimate (Chen et al., 2021) of the chance that one of k trials passes. It needs k trials or more.
func PassAtK(trials, passes, k int) float64 {
	allFail := 1.0
	for drawn := range k {
		allFail *= float64(max(trials-passes-drawn, 0)) / float64(trials-drawn)
	}
	return 1 - allFail
}
