package claude

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
)

func use(d *agenttest.Dialogue, tool, input, result string) {
	d.Stdout(`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"c","name":"`+tool+`","input":`+input+`}]}}`,
		`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c","content":"done"}]},"tool_use_result":`+result+`}`)
}

func reports(d *agenttest.Dialogue) (lines []string) {
	for _, task := range d.Reported {
		lines = append(lines, task.Status+" "+task.Description)
	}
	return lines
}

const turnEnd = `{"type":"result","subtype":"success","result":"ok"}`

func TestATimerIsPendingUntilItFiresOrIsCancelled(t *testing.T) {
	d := begin(t, agent.Launch{})
	use(d, "CronCreate", `{"prompt":"tea"}`, `{"id":"a","humanSchedule":"Once","nextFireAt":60000}`)
	use(d, "CronCreate", `{"prompt":"poll"}`, `{"id":"b","humanSchedule":"Hourly","recurring":true,"nextFireAt":60000}`)
	use(d, "ScheduleWakeup", `{"reason":"early"}`, `{"scheduledFor":60000}`)
	use(d, "ScheduleWakeup", `{"reason":"late"}`, `{"scheduledFor":120000}`)
	d.Stdout(turnEnd, `{"type":"command_lifecycle","state":"started","wakeup_source":"schedule_wakeup","written_at":"1970-01-01T00:01:00.370Z"}`, turnEnd)
	d.StopTask("b")
	assert.Contains(t, d.Written[len(d.Written)-1], "job b. Cancel it now with CronDelete")
	use(d, "CronDelete", `{"id":"b"}`, `{"id":"b"}`)
	use(d, "ScheduleWakeup", `{"stop":true}`, `{"scheduledFor":0,"stopped":true}`)

	assert.Equal(t, []string{
		"pending Once: tea", "pending Hourly: poll", "pending At 00:01 UTC: early", "stopped At 00:01 UTC: early", "pending At 00:02 UTC: late",
		"completed Once: tea", "stopped Hourly: poll", "stopped At 00:02 UTC: late",
	}, reports(d))
	assert.NotContains(t, d.Calls, "Background")
}

func TestATimerOfNoKnownTimeEndsWithTheTurnThatNothingElseExplains(t *testing.T) {
	d := begin(t, agent.Launch{})
	use(d, "ScheduleWakeup", `{"reason":"refused"}`, `{"scheduledFor":0}`)
	use(d, "CronCreate", `{"prompt":"tea"}`, `{"id":"a","humanSchedule":"Once"}`)
	d.Stdout(turnEnd, `{"type":"system","subtype":"init"}`)
	assert.Equal(t, []string{"pending Once: tea", "completed Once: tea"}, reports(d))
}

func TestATimersCallReadsAsWords(t *testing.T) {
	for call, want := range map[[2]string]string{
		{"CronCreate", `{"cron":"7 7 7 7 *","prompt":"tea"}`}:        "Set: tea",
		{"ScheduleWakeup", `{"reason":"the build","prompt":"look"}`}: "Set: the build",
		{"ScheduleWakeup", `{"stop":true}`}:                          "Cancel the wake-up",
		{"CronDelete", `{"id":"a1"}`}:                                "Cancel a1",
		{"CronList", `{}`}:                                           "List those that are set",
	} {
		kind, subject := classify(call[0], gjson.Parse(call[1]))
		assert.Equal(t, event.ToolTimer, kind)
		assert.Equal(t, want, subject)
	}
}
