package codex

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
)

func TestSparseReportsOfLimitsAreMerged(t *testing.T) {
	var p protocol
	var out agenttest.Recorder
	for _, report := range []string{
		`{"limitId":"codex_small","limitName":"M1-Small","primary":{"usedPercent":100,"windowDurationMins":1440,"resetsAt":1800000000}}`,
		`{"limitId":"codex","primary":{"usedPercent":40,"windowDurationMins":300},"secondary":{"usedPercent":5}}`,
		`{"limitId":"codex_small","primary":null,"secondary":null}`,
	} {
		p.rateLimits(&out, gjson.Parse(report))
	}
	resets := new(time.Unix(1800000000, 0).UTC())
	assert.Equal(t, []event.Window{
		{Name: "1_day_m1-small", Used: 1, ResetsAt: resets}, {Name: "five_hour", Used: 0.4}, {Name: "secondary", Used: 0.05},
	}, out.Windows)
	assert.Equal(t, resets, p.until())
	assert.Equal(t, "m1-small", p.LimitModel)
}

func FuzzLimitReport(f *testing.F) {
	f.Add(`{"limitId":"codex_small","limitName":"M1","primary":{"usedPercent":100,"windowDurationMins":1440,"resetsAt":1800000000}}`)
	f.Add(`{"secondary":{"usedPercent":1e999,"windowDurationMins":-1,"resetsAt":1800000000000}}`)
	f.Fuzz(func(t *testing.T, report string) {
		var p protocol
		var out agenttest.Recorder
		p.rateLimits(&out, gjson.Parse(report))
		_, err := json.Marshal([]any{out.Windows, p.until()})
		require.NoError(t, err, "it could not be stored")
	})
}
