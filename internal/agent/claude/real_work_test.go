package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// latest returns the last report of the task with a description.
func latest(d *agenttest.Dialogue, description string) (found agent.Task) {
	for _, task := range d.Reported {
		if task.Description == description {
			found = task
		}
	}
	return found
}

func TestEffortChecklistAndRecurringTimersOutliveAProcess(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		effort := func() string { return gjson.GetBytes(c.model.LastRequest(t).Body, "output_config.effort").Str }
		broken := map[string]agent.MCPServer{"broken": {Command: "false"}}
		talk := c.start(agent.Launch{Settings: agent.Settings{Effort: "low"}, MCPServers: broken})
		talk.Turn("hello")
		assert.Equal(t, "low", effort())
		assert.Contains(t, string(c.model.LastRequest(t).Body), "TaskCreate")
		assert.Equal(t, []string{`Claude Code could not connect to the MCP server "broken".`}, talk.Texts(event.TypeNotice))

		require.True(t, talk.Apply(agent.Settings{Effort: "xhigh"}))
		talk.Turn(mockmodel.Script(`call TaskCreate {"subject":"one","description":"d"}`, `call TaskCreate {"subject":"two","description":"d"}`,
			`call TaskUpdate {"taskId":"1","status":"completed"}`, `call CronCreate {"cron":"7 7 7 7 *","prompt":"hazel"}`))
		assert.Equal(t, "xhigh", effort())
		assert.False(t, talk.Apply(agent.Settings{Effort: "max"}))
		talk.Stop()

		talk = c.start(agent.Launch{SessionID: talk.SessionID(), Memo: talk.Memo, Settings: agent.Settings{Effort: "max"}})
		talk.Turn(mockmodel.Script(`call TaskUpdate {"taskId":"2","status":"in_progress"}`))
		assert.Equal(t, "max", effort())
		assert.Equal(t, []event.Todo{{Text: "one", Status: event.TodoCompleted}, {Text: "two", Status: event.TodoInProgress}}, talk.Checklist)

		require.Len(t, talk.Reported, 1)
		timer := talk.Reported[0].ID
		assert.Contains(t, talk.Turn(mockmodel.Script("call CronList {}", "quote")).Text, timer)
		cancel := `call CronDelete {"id":"` + timer + `"}`
		c.model.When("stopped your scheduled job "+timer, mockmodel.Script(cancel, cancel, "quote"))
		talk.StopTask(timer)
		assert.Contains(t, talk.Finish(agent.Answer{}).Text, "No scheduled job")
		assert.Equal(t, event.TaskStopped, talk.Reported[len(talk.Reported)-1].Status)
	})
}

func TestANewProcessShowsOnlyTheTimersThatItHas(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		create := func(prompt, durable string) string {
			return `call CronCreate {"cron":"7 7 7 7 *","prompt":"` + prompt + `","durable":` + durable + `}`
		}
		talk := c.start(agent.Launch{})
		talk.Turn(mockmodel.Script(create("cleared", "false"), create("durable", "true")))
		talk.Turn("/clear")
		talk.Turn(mockmodel.Script(create("compacted", "false")))
		talk.Turn("/compact")
		talk.Turn(mockmodel.Script(create("recent", "false")))
		assert.Len(t, talk.Reported, 4, "none ends while its process lasts")
		talk.Stop()

		talk = c.start(agent.Launch{SessionID: talk.SessionID(), Memo: talk.Memo})
		listed := talk.Turn(mockmodel.Script("call CronList {}", "quote")).Text
		assert.Contains(t, listed, "recent")
		assert.Len(t, talk.Reported, strings.Count(listed, "(recurring)"))
		for _, timer := range talk.Reported {
			assert.Contains(t, listed, timer.ID, timer.Description)
		}
	})
}

func TestBackgroundWorkIsShownAndCanBeStopped(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		talk := c.start(agent.Launch{AllowedTools: []string{"Bash"}})
		subagent := func(name, background, script string) string {
			return `call Agent {"description":"` + name + `","prompt":"` + script + `","model":"haiku","subagent_type":"general-purpose","run_in_background":` + background + `}`
		}
		end := talk.Turn(mockmodel.Script(
			subagent("near", "false", "[[sh echo x ;; say hazel]]"),
			`call Bash {"command":"echo walnut; sleep 600","run_in_background":true,"description":"long"}`,
			`call Bash {"command":"exit 3","run_in_background":true,"description":"short"}`,
			subagent("far", "true", "[[say pecan ;; sh sleep 600]]")))
		assert.Len(t, end.Spend, 2, "each model has its account")
		call := talk.OfType(event.TypeToolCall)[0]
		assert.Equal(t, "subagent near", string(call.ToolKind)+" "+call.Subject)
		var nested []string
		for _, ev := range talk.Events {
			if ev.ParentCallID == call.CallID {
				nested = append(nested, string(ev.Type)+" "+ev.Subject+ev.Text.String())
			}
		}
		assert.Equal(t, []string{"tool_call echo x", "tool_result ", "text hazel"}, nested)

		task := func(description string) agent.Task { return latest(talk.Dialogue, description) }
		talk.Await("the tasks", func() bool {
			return task("short").Status == event.TaskFailed && strings.Contains(talk.TaskOutputs[task("far").ID], "sleep")
		})
		assert.Equal(t, new(3), task("short").ExitCode)
		assert.Equal(t, "pecan\n> Bash sleep 600\n", talk.TaskOutputs[task("far").ID])
		testkit.WaitFor(t, "the output", func() bool {
			printed, _ := os.ReadFile(task("long").OutputFile)
			return string(printed) == "walnut\n"
		})
		for _, name := range []string{"far", "long"} {
			talk.StopTask(task(name).ID)
			talk.Await(name+" to stop", func() bool { return task(name).Status == event.TaskStopped })
		}
		talk.Await("no background work", func() bool { return talk.Tasks == 0 })
		assert.Empty(t, talk.Unknown)
	})
}

func TestAStricterModeJudgesTheVeryNextCall(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		talk := c.start(agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeAcceptEdits}})
		talk.Say(mockmodel.Script("say Working.", "gate go", "write "+c.file("a")+" a", "write "+c.file("b")+" b", "sh touch c"))
		talk.Await("some words", func() bool { return len(talk.Unfinished) > 0 })
		require.True(t, talk.SwitchMode(agent.ModeDefault))
		talk.Await("the switch to be sent", func() bool { return true })
		c.model.Open("go")
		talk.Await("a request", func() bool { return len(talk.Requests) > 0 })
		assert.Equal(t, "edit "+c.file("a"), string(talk.Requests[0].ToolKind)+" "+talk.Requests[0].Subject)

		require.True(t, talk.SwitchMode(agent.ModePlan))
		require.Equal(t, event.StatusOK, talk.Finish(agent.Answer{Allow: true}).Status)
		assert.Equal(t, []string{talk.Requests[0].ID}, talk.Withdrawn)
		assert.Empty(t, talk.Modes)

		talk = c.start(agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModePlan}, AllowedTools: []string{"Bash", "Write"}})
		talk.Turn(mockmodel.Script("write "+c.file("d")+" d", "sh touch e"))
		made, err := filepath.Glob(c.file("*"))
		require.NoError(t, err)
		assert.Empty(t, made)
	})
}

func TestPlanModeRunsNoCommandThatTheUsersSettingsAllow(t *testing.T) {
	t.Parallel()
	c := cli{Sandbox: testkit.NewSandbox(t), t: t, model: mockmodel.Start(t)}
	c.path = c.UseClaude(t, c.model.URL) // the older one does not list its rules
	testkit.WriteFile(t, filepath.Join(c.Home, ".claude/settings.json"),
		`{"permissions":{"allow":["Edit","Write","Bash(touch:*)","Bash(echo:*)","Bash(sed:*)"]}}`)
	testkit.WriteFile(t, c.file("notes"), "walnut\n")
	changes := []string{"sh touch a", "sh ls && touch b", "sh echo c > c", "sh mkdir d", "write " + c.file("e") + " e"}
	unchanged := func(when string) {
		files, err := filepath.Glob(c.file("*"))
		require.NoError(t, err)
		require.Equal(t, []string{c.file("notes")}, files, when)
	}
	plan := agent.Settings{PermissionMode: agent.ModePlan}

	run := c.start(agent.Launch{OneShot: true, Settings: plan})
	assert.Contains(t, run.Turn(mockmodel.Script(append(changes, "sh echo x; find . -name 'no*' | sort", "quote")...)).Text, "./notes")
	unchanged("in a run")

	talk := c.start(agent.Launch{Settings: plan})
	assert.Contains(t, talk.Turn(mockmodel.Script(append(changes, "sh sed -n 1p notes", "quote")...)).Text, "walnut")
	assert.Contains(t, talk.Turn(mockmodel.Script("sh ls && sed -n 1p notes | head", "quote")).Text, "walnut")
	unchanged("from the start")

	require.True(t, talk.Apply(agent.Settings{PermissionMode: agent.ModeAcceptEdits}))
	talk.Say(mockmodel.Script(append([]string{"say Working.", "gate go"}, changes...)...))
	talk.Await("some words", func() bool { return len(talk.Unfinished) > 0 })
	require.True(t, talk.SwitchMode(agent.ModePlan))
	talk.Await("the switch to be sent", func() bool { return true })
	c.model.Open("go")
	talk.Finish(agent.Answer{Allow: true})
	unchanged("after a switch")
	assert.Empty(t, talk.Requests)

	talk.Say(mockmodel.Script("call ExitPlanMode", "sh touch a", "write "+c.file(".codex/a")+" a"))
	talk.Finish(agent.Answer{Allow: true})
	assert.FileExists(t, c.file("a"))
	require.Len(t, talk.Requests, 2, "the user's rules hold again, and Belay's still do")
	assert.Equal(t, c.file(".codex/a"), talk.Requests[1].Subject)

	testkit.WriteFile(t, c.file("notes.key"), "pecan\n")
	for guard, read := range map[string]bool{`"deny":[]`: true, `"deny":["Read(notes.key)"]`: false, `"deny":["Bash(cat:*)"]`: false, `"ask":["Bash(cat:*)"]`: false} {
		testkit.WriteFile(t, filepath.Join(c.Home, ".claude/settings.json"), `{"permissions":{"allow":["Bash"],`+guard+`}}`)
		c.start(agent.Launch{Settings: plan}).Turn(mockmodel.Script("sh cat notes.key", "sh ls && cat notes.key", "sh touch f"))
		assert.Equal(t, read, c.model.LastRequest(t).Contains("pecan"), guard)
		assert.NoFileExists(t, c.file("f"))
	}
}

func TestAttachedFilesCanBeReadAndNoneEndsASession(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		dir := filepath.Join(c.Dir, "my data, (old) [1]")
		file := func(name, content string) []agent.File {
			testkit.WriteFile(t, filepath.Join(dir, name), content)
			return []agent.File{{Name: name, Path: filepath.Join(dir, name), Data: []byte(content)}}
		}
		talk := c.start(agent.Launch{AttachmentsDir: dir, AllowedTools: []string{"Write"}})
		documents := func(files []agent.File, text string) int {
			talk.Send(agent.Message{ID: files[0].Name, Text: text, Files: files})
			end := talk.Finish(agent.Answer{})
			require.Equal(t, event.StatusOK, end.Status, "%s: %v %v", files[0].Name, end.Error, talk.Texts(event.TypeNotice))
			seen := c.model.LastRequest(t)
			assert.True(t, seen.Contains(files[0].Path), files[0].Name)
			return len(slices.DeleteFunc(slices.Clone(seen.Parts), func(part mockmodel.Part) bool { return part.Role != mockmodel.RoleDocument }))
		}
		assert.Equal(t, 0, documents(file("broken.pdf", "%PDF-1.4 nothing %%EOF"), "first"))
		assert.Equal(t, 0, documents(file("cut.pdf", "%PDF-1.4 /Page"), "second"))
		assert.Equal(t, 1, documents(file("good.pdf", "%PDF-1.4 /Page %%EOF"), ""))
		assert.Equal(t, 1, documents(file("broken2.pdf", "%PDF-1.4 nothing %%EOF"), "fourth"))

		log := file("a.log", "walnut")
		read := `call Read {"file_path":"` + log[0].Path + `"}`
		documents(log, mockmodel.Script(read, "write "+filepath.Join(c.Work, "a")+" a", `call Write {"file_path":"`+log[0].Path+`","content":"gone"}`))
		assert.True(t, c.model.LastRequest(t).Contains("walnut"))
		assert.FileExists(t, c.file("a"))
		kept, err := os.ReadFile(log[0].Path)
		require.NoError(t, err)
		assert.Equal(t, "walnut", string(kept))
		assert.Empty(t, talk.Requests)
		assert.Equal(t, []string{"broken.pdf", "cut.pdf", "good.pdf", "broken2.pdf", "a.log"}, talk.Took)

		run := c.start(agent.Launch{OneShot: true, AttachmentsDir: dir, Settings: agent.Settings{PermissionMode: agent.ModePlan}})
		assert.Contains(t, run.Turn(mockmodel.Script(read, "quote")).Text, "walnut")
	})
}
