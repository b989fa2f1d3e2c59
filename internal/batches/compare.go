package batches

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/stats"
)

// Comparison is how one arm did beside another, on the items that were graded in both.
type Comparison struct {
	A           string          `json:"a" doc:"The arm that is compared with."`
	Against     string          `json:"against,omitempty" doc:"The earlier batch that a is of, if it is not of this one."`
	B           string          `json:"b"`
	Items       int             `json:"items"`
	Difference  *float64        `json:"difference" doc:"The pass rate of b, less that of a. Null if they share no graded item."`
	Interval    *stats.Interval `json:"interval" nullable:"true" doc:"95%, over items."`
	WithinNoise bool            `json:"within_noise" doc:"The interval does not rule out that the two are equal."`
	Better      []string        `json:"better" nullable:"false" doc:"The keys of the items that b passed more often than a did."`
	Worse       []string        `json:"worse" nullable:"false"`

	armA, armB  int
	differences stats.Sample
}

// planComparisons pairs every arm with each one before it, and with its like in an earlier batch.
func (m *Manager) planComparisons(l layout, against string) ([]*Comparison, error) {
	planned, names := []*Comparison{}, l.armNames()
	for b := range names {
		for a := range b {
			planned = append(planned, &Comparison{A: names[a], armA: a, B: names[b], armB: b})
		}
	}
	if against == "" {
		return planned, nil
	}
	earlier, err := m.Batch(against)
	if err != nil {
		return nil, err
	}
	old, err := loadLayout(m.env.DB.Read, earlier.ID)
	if err != nil {
		return nil, err
	}
	oldNames := old.armNames()
	for b, name := range names {
		if a := likeArm(oldNames, name); a >= 0 {
			planned = append(planned, &Comparison{A: oldNames[a], armA: a, Against: earlier.ID, B: name, armB: b})
		}
	}
	return planned, earlier.CheckComparable(names)
}

// CheckComparable refuses a comparison of a later batch, which has these arms or none, that would find nothing to compare.
func (b *Batch) CheckComparable(arms []string) error {
	if len(arms) == 0 {
		arms = []string{onlyArm}
	}
	if len(b.Arms) > 1 && !slices.ContainsFunc(arms, func(name string) bool { return likeArm(b.Arms, name) >= 0 }) {
		return fault.Field("against", "no arm has the name of one of that batch's: %s", strings.Join(b.Arms, ", "))
	}
	return nil
}

// likeArm returns which of an earlier batch's arms to compare an arm with, or -1.
func likeArm(earlier []string, name string) int {
	if len(earlier) == 1 {
		return 0
	}
	return slices.Index(earlier, name)
}

func (c *Comparison) add(from db.Reader, item scoredItem) (err error) {
	var a Score
	if c.Against == "" {
		a = item.scores[c.armA]
	} else if a, err = scoreOf(from, c.Against, item.key, c.armA); err != nil {
		return err
	}
	b := item.scores[c.armB]
	if a.Trials == 0 || b.Trials == 0 {
		return nil
	}
	difference := b.rate() - a.rate()
	c.differences.Add(difference)
	if difference > 0 {
		c.Better = append(c.Better, item.key)
	} else if difference < 0 {
		c.Worse = append(c.Worse, item.key)
	}
	return nil
}

func (c *Comparison) conclude() {
	c.Better, c.Worse = append([]string{}, c.Better...), append([]string{}, c.Worse...)
	c.Items, c.WithinNoise = c.differences.Items, true
	if c.Items > 0 {
		c.Difference, c.Interval = new(rounded(c.differences.Mean())), new(c.differences.DifferenceInterval())
		c.WithinNoise = !c.Interval.Excludes(0)
	}
}
