package claude

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

func TestOnlyTheWindowsWhoseUseIsGivenAreReported(t *testing.T) {
	resets := new(time.Unix(1800000000, 0).UTC())
	for info, want := range map[string][]event.Window{
		`{"status":"allowed","rateLimitType":"five_hour","resetsAt":1800000000}`:     nil,
		`{"status":"allowed_warning","rateLimitType":"seven_day","utilization":0.8}`: {{Name: "seven_day", Used: 0.8}},
		`{"status":"rejected","rateLimitType":"seven_day_opus","resetsAt":1800000000,"unifiedWindows":{"five_hour":{"utilization":0.25}}}`: {
			{Name: "five_hour", Used: 0.25}, {Name: "seven_day_opus", Used: 1, ResetsAt: resets},
		},
	} {
		var out agenttest.Recorder
		new(protocol).rateLimit(&out, gjson.Parse(info))
		assert.Equal(t, want, out.Windows, info)
	}
}

func TestALimitIsAModelsOnlyWhereItsWindowNamesOne(t *testing.T) {
	for window, want := range map[string]string{"seven_day_opus": "opus", "seven_day": "", "five_hour": "", "seven_day_overage_included": ""} {
		var p protocol
		p.rateLimit(new(agenttest.Recorder), gjson.Parse(`{"status":"rejected","rateLimitType":"`+window+`"}`))
		assert.Equal(t, want, p.Turn.LimitModel, window)
	}
}

func FuzzLimitReport(f *testing.F) {
	f.Add(`{"status":"rejected","rateLimitType":"seven_day_opus","resetsAt":1800000000,"unifiedWindows":{"five_hour":{"utilization":0.25}}}`)
	f.Add(`{"status":"rejected","rateLimitType":"five_hour","resetsAt":1800000000000,"utilization":1e999}`)
	f.Fuzz(func(t *testing.T, info string) {
		var p protocol
		var out agenttest.Recorder
		p.rateLimit(&out, gjson.Parse(info))
		_, err := json.Marshal([]any{out.Windows, out.Events, wire.ResetTime(p.Turn.LimitResets)})
		require.NoError(t, err, "it could not be stored")
	})
}
