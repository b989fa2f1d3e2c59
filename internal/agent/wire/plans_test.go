package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/wire"
)

func TestAPlanningCallHasASubject(t *testing.T) {
	for input, want := range map[string]string{
		`{"todos":[{"content":"Tie in","status":"completed"},{"content":"Climb","status":"in_progress"}]}`: "1 of 2 done: Climb",
		`{"plan":[{"step":"Climb","status":"pending"}]}`:                                                   "0 of 1 done",
		`{"todos":[{"description":"Climb","status":"completed"}]}`:                                         "1 of 1 done",
		`{"plan":"\n## The route\n\n1. Go left."}`:                                                         "The route",
		`{"subject":"Check the knot","description":"At length"}`:                                           "Check the knot",
		`{"taskId":"2","status":"in_progress"}`:                                                            "Step 2 in progress",
		`{}`:                                                                                               "",
	} {
		assert.Equal(t, want, wire.PlanSubject(gjson.Parse(input)), input)
	}
}
