package event

import (
	"maps"
	"math"
)

// Usage is an amount of tokens and what they cost.
type Usage struct {
	InputTokens      int64    `json:"input_tokens" doc:"Excludes cached tokens."`
	OutputTokens     int64    `json:"output_tokens"`
	CacheReadTokens  int64    `json:"cache_read_tokens"`
	CacheWriteTokens int64    `json:"cache_write_tokens"`
	CostUSD          *float64 `json:"cost_usd" doc:"Null where unknown. In a sum, the part that is known."`
	Estimated        bool     `json:"estimated,omitempty" doc:"Some of the cost was computed from a profile's prices."`
	Incomplete       bool     `json:"incomplete,omitempty" doc:"A turn was cut before it reported all that it spent."`
}

// Plus returns the sum of two amounts. Its cost is unknown only if both are.
func (u Usage) Plus(v Usage) Usage {
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CacheReadTokens += v.CacheReadTokens
	u.CacheWriteTokens += v.CacheWriteTokens
	u.Estimated = u.Estimated || v.Estimated
	u.Incomplete = u.Incomplete || v.Incomplete
	if v.CostUSD != nil {
		u.CostUSD = Dollars(u.Cost() + v.Cost())
	}
	return u
}

// Equal reports whether two amounts are the same.
func (u Usage) Equal(v Usage) bool {
	sameCost := (u.CostUSD == nil) == (v.CostUSD == nil) && u.Cost() == v.Cost()
	u.CostUSD, v.CostUSD = nil, nil
	return sameCost && u == v
}

// Cost returns the part of the cost that is known.
func (u Usage) Cost() float64 {
	if u.CostUSD == nil {
		return 0
	}
	return *u.CostUSD
}

// Tokens returns the tokens of every kind together.
func (u Usage) Tokens() int64 {
	return u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens
}

// The most that one model can plausibly use in one turn. Below these, no sum overflows.
const (
	maxTokens  = 1e12
	maxDollars = 1e9
)

// Dollars returns a known cost, rounded to a billionth so that sums do not drift.
func Dollars(amount float64) *float64 {
	return new(math.Round(amount*1e9) / 1e9)
}

// Spend is usage by model name.
type Spend map[string]Usage

// Plausible returns the spend without any figure that cannot be true, such as
// an infinite cost. A model that loses one is marked incomplete.
func (s Spend) Plausible() Spend {
	checked := maps.Clone(s)
	for model, u := range s {
		for _, tokens := range []*int64{&u.InputTokens, &u.OutputTokens, &u.CacheReadTokens, &u.CacheWriteTokens} {
			if *tokens < 0 || *tokens > maxTokens {
				*tokens, u.Incomplete = 0, true
			}
		}
		if cost := u.Cost(); math.IsNaN(cost) || cost < 0 || cost > maxDollars {
			u.CostUSD, u.Incomplete = nil, true
		}
		checked[model] = u
	}
	return checked
}

// Plus returns the sum of two spends, model by model. It changes neither, and is never nil.
func (s Spend) Plus(more Spend) Spend {
	sum := make(Spend, len(s))
	maps.Copy(sum, s)
	for model, u := range more {
		sum[model] = sum[model].Plus(u)
	}
	return sum
}

// Total returns the usage of all models together.
func (s Spend) Total() Usage {
	var total Usage
	for _, u := range s {
		total = total.Plus(u)
	}
	return total
}

// ContextFill is how full the model's context is. It is a snapshot, and is never summed.
type ContextFill struct {
	Used int64 `json:"used"`
	Size int64 `json:"size" doc:"0 where unknown."`
}
