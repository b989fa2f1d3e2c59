package agent_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

var record = flag.Bool("record", false, "run the recorded tests with the real CLIs, and write their fixtures again")

// The directories and the model's address, as fixtures have them.
const recordedWork, recordedHome, recordedURL = "/home/dev/project", "/home/dev", "http://127.0.0.1:8901"

// scene is one test's stage: Codex or Pi, real or as it was recorded.
type scene struct {
	name  string
	reply event.Usage // what each of the model's replies uses
	start func(fixture string, launch agent.Launch) *agenttest.Conversation
}

func eachRecording(t *testing.T, test func(*testing.T, scene)) {
	replies := map[string]event.Usage{"codex": mockmodel.OpenAIUsage(), "pi": mockmodel.AnthropicUsage()}
	path := func(name, fixture string) string { return filepath.Join(name, "testdata", fixture+".jsonl") }
	if *record {
		eachCLI(t, func(t *testing.T, c cli) {
			test(t, scene{c.name, replies[c.name], func(fixture string, launch agent.Launch) *agenttest.Conversation {
				talk := c.start(launch)
				t.Cleanup(func() { testkit.WriteFile(t, path(c.name, fixture), c.trim(talk.Output)) })
				return talk
			}})
		})
		return
	}
	for name, driver := range map[string]agent.Driver{"codex": codex.Driver{}, "pi": pi.Driver{}} {
		t.Run(name, func(t *testing.T) {
			test(t, scene{name, replies[name], func(fixture string, launch agent.Launch) *agenttest.Conversation {
				launch.Cwd = recordedWork
				talk := agenttest.Replay(t, driver, launch, path(name, fixture))
				t.Cleanup(func() { assert.Empty(t, talk.Unknown) })
				return talk
			}})
		})
	}
}

// trim takes the vendor's prose and this machine out of a recording.
func (c cli) trim(lines []string) string {
	host, _ := os.Hostname()
	tools, _ := filepath.EvalSymlinks(filepath.Join(testkit.Root(), ".tools"))
	places := strings.NewReplacer(c.Work, recordedWork, c.Home, recordedHome, c.model.URL, recordedURL, tools, "/opt", `"`+host+`"`, `"dev"`)
	var text strings.Builder
	for _, line := range lines {
		var value any
		require.NoError(c.t, json.Unmarshal([]byte(places.Replace(line)), &value))
		fmt.Fprintf(&text, "%s\n", event.JSON(prune("", value)))
	}
	return text.String()
}

func prune(key string, value any) any {
	unwanted := []string{
		"sections", "toolsAdded", "systemMessage", "messages", "toolResults", "sourceInfo", "sessionFile", "origins", "userAgent", "installationId",
		"description", "shortDescription", "interface", "availabilityNux", "upgradeInfo", "supportedReasoningEfforts", "serviceTiers", "emittedAtMs",
	}
	switch value := value.(type) {
	case map[string]any:
		if key == "config" {
			return map[string]any{"model": value["model"]}
		}
		for name, member := range value {
			if value[name] = prune(name, member); member == nil || slices.Contains(unwanted, name) {
				delete(value, name)
			}
		}
	case []any:
		if key == "data" || key == "skills" {
			value = value[:min(2, len(value))]
		}
		for i, element := range value {
			value[i] = prune("", element)
		}
		return value
	case string:
		if key == "summary" || key == "message" {
			return event.Clip(value, 80)
		}
	}
	return value
}

func (s scene) assertSpent(t *testing.T, replies int64, end agent.TurnEnd) {
	t.Helper()
	want := event.Usage{
		InputTokens: replies * s.reply.InputTokens, OutputTokens: replies * s.reply.OutputTokens,
		CacheReadTokens: replies * s.reply.CacheReadTokens, CacheWriteTokens: replies * s.reply.CacheWriteTokens,
	}
	if s.name == "pi" {
		want.CostUSD = event.Dollars(float64(replies) * 0.0009375)
	}
	got := end.Spend["m1"]
	got.Incomplete = false
	assert.Equal(t, want, got)
}

func streamed(talk *agenttest.Conversation, text string) func() bool {
	return func() bool {
		return slices.ContainsFunc(talk.Unfinished, func(item string) bool { return talk.Streamed[item] == text })
	}
}

func TestTurnWithTools(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		talk := s.start("tools", agent.Launch{})
		talk.Say(mockmodel.Script("think Let me see.", "say First a file.", "write note.txt hello", "sh cat note.txt; exit 3", "say All done."))
		end := talk.Finish(agent.Answer{Allow: true})

		assert.Equal(t, event.StatusOK, end.Status)
		assert.NotEmpty(t, talk.SessionID())
		assert.Equal(t, []string{"Let me see."}, talk.Texts(event.TypeThinking))
		assert.Equal(t, []string{"First a file.", "All done."}, talk.Texts(event.TypeText))
		for _, ev := range append(talk.OfType(event.TypeText), talk.OfType(event.TypeThinking)...) {
			assert.Equal(t, ev.Text.String(), talk.Streamed[ev.Item])
		}
		calls, results := talk.OfType(event.TypeToolCall), talk.OfType(event.TypeToolResult)
		require.Len(t, calls, 2)
		require.Len(t, results, 2)
		require.Len(t, talk.Requests, 2)
		for i, call := range calls {
			assert.Equal(t, call.CallID, results[i].CallID)
			assert.Equal(t, call.CallID, talk.Requests[i].CallID)
			assert.Equal(t, call.Edits, talk.Requests[i].Edits)
		}
		assert.Equal(t, "hello", strings.TrimSpace(calls[0].Edits[0].New))
		assert.JSONEq(t, `{"command":"cat note.txt; exit 3"}`, string(calls[1].Input))
		assert.Equal(t, []string{"edits", "command cat note.txt; exit 3"}, []string{talk.Requests[0].Rule, talk.Requests[1].Rule})
		assert.Equal(t, []bool{false, true}, []bool{results[0].IsError, results[1].IsError})
		assert.Contains(t, string(results[1].Output), "hello")
		assert.Empty(t, talk.Withdrawn)
		s.assertSpent(t, 3, end)
		assert.Equal(t, s.reply.Tokens(), talk.Fill.Used)
		assert.Positive(t, talk.Fill.Size)
	})
}

func TestSteerJoinsTheTurn(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		talk := s.start("steer", in(agent.ModeBypass))
		talk.Turn("hello")
		talk.Say(mockmodel.Script("slow 1s one two three"))
		talk.Await("a word", streamed(talk, "one "))
		end := talk.Turn(mockmodel.Script("say steered"))

		assert.Equal(t, event.StatusOK, end.Status)
		assert.Len(t, talk.Ends, 2)
		texts := talk.OfType(event.TypeText)
		require.Len(t, texts, 3)
		assert.Equal(t, "steered", texts[2].Text.String())
		cut := s.name == "codex" // Pi lets the reply finish
		assert.Equal(t, cut, texts[1].Partial)
		assert.Equal(t, cut, end.Spend.Total().Incomplete)
		s.assertSpent(t, map[bool]int64{true: 1, false: 2}[cut], end)
	})
}

func TestCancelKeepsTheProcess(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		talk := s.start("cancel", agent.Launch{})
		cancel := func() agent.TurnEnd {
			t.Helper()
			ends := len(talk.Ends)
			talk.Cancel()
			talk.Await("the end", func() bool { return len(talk.Ends) > ends })
			assert.Equal(t, event.StatusCancelled, talk.Ends[ends].Status)
			return talk.Ends[ends]
		}
		talk.Say("before it is ready")
		cancel()
		s.assertSpent(t, 1, talk.Turn("hello"))

		talk.Say(mockmodel.Script("hang"))
		cancel() // before it has said that the turn began

		talk.Say(mockmodel.Script("say half", "hang"))
		talk.Await("a word", streamed(talk, "half"))
		assert.True(t, cancel().Spend.Total().Incomplete)

		talk.Say(mockmodel.Script("sh touch x"))
		talk.Await("a request", func() bool { return len(talk.Requests) == 1 })
		s.assertSpent(t, 1, cancel())
		assert.Equal(t, []string{talk.Requests[0].ID}, talk.Withdrawn)
		assert.Len(t, talk.OfType(event.TypeToolResult), 1)

		end := talk.Turn("again")
		assert.Equal(t, event.StatusOK, end.Status)
		s.assertSpent(t, 1, end)
		assert.Len(t, talk.Ends, 6)
		assert.Zero(t, talk.Begun)
	})
}

func TestRetryIsANoticeAndTheTurnEndsOnce(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		talk := s.start("retry", agent.Launch{})
		end := talk.Turn(mockmodel.Script("status 500 1", "say half", "drop 1", "say whole"))

		assert.Equal(t, event.StatusOK, end.Status)
		assert.Len(t, talk.Ends, 1)
		assert.Equal(t, []string{"half whole"}, talk.Texts(event.TypeText))
		assert.Empty(t, talk.Unfinished)
		require.Len(t, talk.Delays, 2)
		for _, delay := range talk.Delays {
			assert.Equal(t, event.ReasonRetrying, delay.Code)
			assert.Contains(t, talk.Texts(event.TypeNotice), delay.Message)
		}
	})
}

func TestFailuresHaveDistinctCodes(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		talk := s.start("failures", agent.Launch{})
		for i, code := range []string{event.CodeModelError, event.CodeNotLoggedIn, event.CodeRateLimited} {
			end := talk.Turn(mockmodel.Script(fmt.Sprint("status ", []int{400, 401, 429}[i])))
			require.Equal(t, event.StatusError, end.Status)
			assert.Equal(t, code, end.Error.Code, end.Error.Message)
			assert.Zero(t, end.Spend.Total().Tokens())
		}
		assert.Equal(t, event.StatusOK, talk.Turn("again").Status)

		run := s.start("failed-run", agent.Launch{OneShot: true}).Turn(mockmodel.Script("status 400"))
		assert.Equal(t, event.CodeModelError, run.Error.Code)
		assert.Contains(t, run.Error.Message, "scripted failure 400")
	})
}

func TestResumeCountsOnlyWhatIsNew(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		first := s.start("first", agent.Launch{})
		first.Turn("hello")
		first.Turn(mockmodel.Script("big 100000")) // Pi compacts only what is long
		first.Stop()
		for i, line := range first.Output {
			first.Output[i] = strings.ReplaceAll(line, strings.Repeat("x", 1000), "")
		}

		second := s.start("resume", agent.Launch{SessionID: first.SessionID()})
		s.assertSpent(t, 1, second.Turn("again"))
		assert.Equal(t, first.Sessions, second.Sessions)

		end := second.Turn("/compact")
		assert.Equal(t, event.StatusOK, end.Status, end.Error)
		assert.Positive(t, end.Spend.Total().Tokens())
		assert.Equal(t, []event.Event{event.Divider(event.DividerCompacted)}, second.OfType(event.TypeDivider))
		s.assertSpent(t, 1, second.Turn("and again"))
	})
}

func TestCodexSubagentsAreWaitedForAndCounted(t *testing.T) {
	eachRecording(t, func(t *testing.T, s scene) {
		if s.name != "codex" {
			return
		}
		talk := s.start("subagent", agent.Launch{})
		end := talk.Turn(mockmodel.Script(`call spawn_agent {"message":"[[slow 1s from below]]"}`, "say spawned"))

		texts := talk.OfType(event.TypeText)
		require.Len(t, texts, 2)
		assert.Empty(t, texts[0].ParentCallID)
		assert.Equal(t, talk.OfType(event.TypeToolCall)[0].CallID, texts[1].ParentCallID)
		s.assertSpent(t, 3, end)
	})
}
