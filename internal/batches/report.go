package batches

import (
	"errors"
	"math"
	"strconv"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/stats"
)

// BatchReport is how a batch has done so far.
type BatchReport struct {
	Arms        []ArmReport   `json:"arms" nullable:"false"`
	Comparisons []*Comparison `json:"comparisons" nullable:"false"`
}

// ArmReport is how one arm has done.
type ArmReport struct {
	Name     string `json:"name"`
	Items    int    `json:"items" doc:"Those with a graded trial."`
	Trials   int    `json:"trials" doc:"Those that were graded."`
	Passes   int    `json:"passes"`
	Ungraded int    `json:"ungraded" doc:"Trials that ended with no verdict."`
	Pending  int    `json:"pending" doc:"Trials that have yet to end."`

	PassRate *float64           `json:"pass_rate" doc:"The mean of its items' rates. Null if nothing was graded."`
	Interval *stats.Interval    `json:"interval" nullable:"true" doc:"95%, over items."`
	PassAtK  map[string]float64 `json:"pass_at_k" doc:"By k, over the items that have k graded trials or more."`

	CostUSD        *float64 `json:"cost_usd" doc:"Of its finished trials, without their judges. Null if that of any is unknown."`
	CostPerPassUSD *float64 `json:"cost_per_pass_usd"`
	JudgeCostUSD   float64  `json:"judge_cost_usd" doc:"The part that is known."`
	MeanDuration   *float64 `json:"mean_duration" doc:"Of a graded trial, in seconds."`

	// atK has the items' pass@k, from k = 1, which is their pass rate.
	atK []stats.Sample
}

// Report grades a batch's arms, and compares them with each other and with the batch against, unless that is empty.
func (m *Manager) Report(b *Batch, against string) (*BatchReport, error) {
	from := m.env.DB.Read
	l, err := loadLayout(from, b.ID)
	if err != nil {
		return nil, err
	}
	comparisons, err := m.planComparisons(l, against)
	if err != nil {
		return nil, err
	}
	report := &BatchReport{Comparisons: comparisons}
	for _, arm := range l.Arms {
		report.Arms = append(report.Arms, ArmReport{Name: arm.Name, atK: make([]stats.Sample, l.Repeats)})
	}
	for item, err := range scoredItems(from, b, l, 0) {
		if err != nil {
			return nil, err
		}
		for arm, score := range item.scores {
			report.Arms[arm].add(score)
		}
		for _, c := range comparisons {
			if err := c.add(from, item); err != nil {
				return nil, err
			}
		}
	}
	for _, c := range comparisons {
		c.conclude()
	}
	for arm := range report.Arms {
		report.Arms[arm].conclude()
	}
	return report, addTotals(from, b, report.Arms)
}

func (a *ArmReport) add(s Score) {
	a.Trials += s.Trials
	a.Passes += s.Passes
	for k := range s.Trials {
		a.atK[k].Add(stats.PassAtK(s.Trials, s.Passes, k+1))
	}
}

func (a *ArmReport) conclude() {
	a.PassAtK = map[string]float64{}
	for k, sample := range a.atK {
		if sample.Items > 0 {
			a.PassAtK[strconv.Itoa(k+1)] = rounded(sample.Mean())
		}
	}
	if rates := a.atK[0]; rates.Items > 0 {
		a.Items, a.PassRate, a.Interval = rates.Items, new(rounded(rates.Mean())), new(rates.RateInterval())
	}
}

// rounded drops the error of a long sum, so that a rate of four in five is not below 0.8.
func rounded(value float64) float64 { return math.Round(value*1e9) / 1e9 }

// addTotals gives each arm what needs no look at single items.
func addTotals(from db.Reader, b *Batch, arms []ArmReport) error {
	var spent []struct {
		Arm            int
		Cost, Duration *float64
		Judges         float64
	}
	var waiting []struct{ Arm, Trials int }
	if err := errors.Join(
		from.Select(&spent, `SELECT arm, iif(count(cost) = count(*), total(cost), NULL) AS cost, total(judge_cost) AS judges,
			avg(duration) FILTER (WHERE passed IS NOT NULL) AS duration FROM batch_trials WHERE batch_id = ? GROUP BY arm`, b.ID),
		from.Select(&waiting, `SELECT item % ? AS arm, count(*) AS trials FROM batch_items
			WHERE batch_id = ? AND status IN ('queued', 'running') GROUP BY arm`, len(arms), b.ID),
	); err != nil {
		return db.While("add up a batch's trials", err)
	}
	for _, row := range waiting {
		arms[row.Arm].Pending = row.Trials
	}
	for i := range arms {
		arms[i].Ungraded = max(b.Total/len(arms)-arms[i].Trials-arms[i].Pending, 0)
	}
	for _, row := range spent {
		a := &arms[row.Arm]
		a.JudgeCostUSD, a.MeanDuration = rounded(row.Judges), row.Duration
		if row.Cost != nil {
			a.CostUSD = event.Dollars(*row.Cost)
		}
		if row.Cost != nil && a.Passes > 0 {
			a.CostPerPassUSD = event.Dollars(*row.Cost / float64(a.Passes))
		}
	}
	return nil
}
