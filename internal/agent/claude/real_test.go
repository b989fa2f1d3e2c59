package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// cli is a real Claude Code and its mock model.
type cli struct {
	*testkit.Sandbox
	t     *testing.T
	path  string
	model *mockmodel.Server
}

// eachVersion runs a test with the pinned Claude Code, and with the oldest that is tested.
func eachVersion(t *testing.T, test func(*testing.T, cli)) {
	t.Parallel()
	for name, install := range map[string]func(*testkit.Sandbox, testing.TB, string) string{
		"pinned": (*testkit.Sandbox).UseClaude, "older": (*testkit.Sandbox).UseOlderClaude,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cli{Sandbox: testkit.NewSandbox(t), t: t, model: mockmodel.Start(t)}
			c.path = install(c.Sandbox, t, c.model.URL)
			test(t, c)
		})
	}
}

func (c cli) start(launch agent.Launch) *agenttest.Conversation {
	launch.Cwd = c.Work
	return agenttest.Run(c.t, c.Sandbox, c.path, Driver{}, launch)
}

func (c cli) file(name string) string { return filepath.Join(c.Work, name) }

// awaitInputRead changes the mode, as the answer to that shows that the CLI has read all before it.
func awaitInputRead(talk *agenttest.Conversation) {
	talk.Apply(agent.Settings{PermissionMode: agent.ModeAcceptEdits})
	talk.Await("the answer", func() bool { return strings.Contains(talk.Output[len(talk.Output)-1], "set_permission_mode-") })
}

func TestTheModelSeesASteerOnlyIfItWasTaken(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		talk := c.start(agent.Launch{AllowedTools: []string{"Bash"}})
		calls := func(n int) {
			talk.Await("a command", func() bool { return len(talk.OfType(event.TypeToolCall)) == n })
		}
		cancel := func() {
			talk.Cancel()
			end := talk.Finish(agent.Answer{})
			require.Equal(t, event.StatusCancelled, end.Status)
			require.Empty(t, end.Unanswered)
		}

		talk.Say(mockmodel.Script("sh sleep 600"))
		calls(1)
		talk.Send(agent.Message{ID: "cut", Text: "walnut"})
		cancel()

		// Two that come during the last words share a turn of their own.
		talk.Say(mockmodel.Script("say Last words.", "gate late"))
		talk.Await("the last words", func() bool { return len(talk.Unfinished) > 0 })
		talk.Send(agent.Message{ID: "late", Text: "hazel"})
		talk.Send(agent.Message{ID: "later", Text: "almond"})
		c.model.Open("late")
		assert.Equal(t, []string{"late", "later"}, talk.Finish(agent.Answer{}).Unanswered)
		for len(talk.Ends[len(talk.Ends)-1].Unanswered) > 0 {
			talk.Finish(agent.Answer{})
		}

		talk.Say(mockmodel.Script("gate steered", "sh true"))
		talk.Await("the turn", func() bool { return strings.Contains(talk.Output[len(talk.Output)-1], `"requesting"`) })
		talk.Send(agent.Message{ID: "joined", Text: "pecan " + mockmodel.Script("gate cancelled")})
		awaitInputRead(talk)
		c.model.Open("steered")
		talk.Await("the steer to be taken", func() bool { return slices.Contains(talk.Took, "joined") })
		cancel()
		c.model.Open("cancelled")
		talk.Turn("again")

		assert.Equal(t, []string{"1", "2", "late", "later", "3", "joined", "4"}, talk.Took)
		seen := c.model.LastRequest(t)
		assert.Equal(t, []int{0, 1, 1, 1}, []int{seen.Count("walnut"), seen.Count("pecan"), seen.Count("hazel"), seen.Count("almond")})
		assert.Empty(t, talk.Unknown)
	})
}

func TestASteerThatWasNotTakenEndsWithItsProcess(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		talk := c.start(agent.Launch{AllowedTools: []string{"Bash"}})
		talk.Say(mockmodel.Script("sh touch started; sleep 600"))
		talk.Await("a command", func() bool { return len(talk.OfType(event.TypeToolCall)) > 0 })
		talk.Send(agent.Message{ID: "cut", Text: "walnut"})
		awaitInputRead(talk)
		testkit.WaitFor(t, "the command to start", func() bool { _, err := os.Stat(c.file("started")); return err == nil })
		talk.Stop()

		require.Equal(t, event.StatusOK, c.start(agent.Launch{SessionID: talk.SessionID()}).Turn("again").Status)
		assert.Equal(t, []string{"1"}, talk.Took)
		assert.False(t, c.model.LastRequest(t).Contains("walnut"))
	})
}

func TestARunReadsNoFileAndRunsNoSkillUnasked(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		testkit.WriteFile(t, c.file("secret.txt"), "FILE BODY")
		testkit.WriteFile(t, filepath.Join(c.Home, ".claude/skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies.\n---\nSKILL BODY\n")
		for _, text := range []string{"/tidy now", "@secret.txt, \u00a0@secret.txt and。@\"secret.txt\", me@example.com"} {
			talk := c.start(agent.Launch{OneShot: true, Settings: agent.Settings{SystemPrompt: "Be terse."}})
			talk.Send(agent.Message{Text: text, Literal: true})
			require.Equal(t, event.StatusOK, talk.Finish(agent.Answer{}).Status)

			request := c.model.LastRequest(t)
			assert.NotContains(t, string(request.Body), " BODY")
			assert.Contains(t, request.System, "Be terse.")
			assert.NotContains(t, request.Tools, "EnterWorktree")
			if strings.HasSuffix(t.Name(), "pinned") {
				assert.Equal(t, text, request.Prompt())
			} else {
				assert.Equal(t, text, strings.ReplaceAll(request.Prompt(), "\u2060", ""))
			}
		}
	})
}

func TestARequestShowsAllThatWillChange(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		path := c.file("notes.txt")
		var lines strings.Builder
		for i := range 40 {
			fmt.Fprintf(&lines, "old %d\n", i)
		}
		testkit.WriteFile(t, path, lines.String())
		talk := c.start(agent.Launch{})
		talk.Say(mockmodel.Script(`call Read {"file_path":"`+path+`"}`,
			`call Edit {"file_path":"`+path+`","old_string":"old","new_string":"new","replace_all":true}`,
			"write "+path+" gone", "write "+c.file("fresh.txt")+" made"))
		require.Equal(t, event.StatusOK, talk.Finish(agent.Answer{Allow: true}).Status)

		changes := func(request agent.Request) [2]int {
			return [2]int{strings.Count(request.Edits[0].Diff, "\n+"), strings.Count(request.Edits[0].Diff, "\n-")}
		}
		require.Len(t, talk.Requests, 3)
		assert.Equal(t, [2]int{40, 40}, changes(talk.Requests[0]))
		assert.Equal(t, [2]int{1, 40}, changes(talk.Requests[1]))
		assert.Equal(t, []event.Edit{{Path: c.file("fresh.txt"), New: "made"}}, talk.Requests[2].Edits)
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "gone", string(written))
	})
}

func TestTheRuleForAllEditsFollowsNoLinkOutOfOrdinaryFiles(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		for link, target := range map[string]string{"out": "../outside", "git": ".git", "codex": ".codex", "in": "sub"} {
			require.NoError(t, os.MkdirAll(c.file(target), 0o700))
			require.NoError(t, os.Symlink(target, c.file(link)))
		}
		var writes, rules []string
		for _, name := range []string{"a", "in/a", "out/a", "git/a", "codex/a"} {
			writes = append(writes, "write "+c.file(name)+" a")
		}
		talk := c.start(agent.Launch{})
		talk.Say(mockmodel.Script(writes...))
		talk.Finish(agent.Answer{})
		for _, request := range talk.Requests {
			rules = append(rules, strings.Replace(request.Rule, c.Work+"/", "", 1))
		}
		assert.Equal(t, []string{"edit", "edit", "edit out/a", "edit git/a", "edit codex/a"}, rules)
	})
}

func TestATurnThatAHookEndsIsBlocked(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		hook := func(command string) []object {
			return []object{{"hooks": []object{{"type": "command", "command": command}}}}
		}
		stopAt := func(word string) []object {
			return hook(`grep -q ` + word + ` && echo '{"continue":false,"stopReason":"seen ` + word + `"}'; true`)
		}
		testkit.WriteFile(t, filepath.Join(c.Home, ".claude/settings.json"), string(event.JSON(object{"hooks": object{
			"UserPromptSubmit": hook(`grep -q walnut && { echo seen wal''nut >&2; exit 2; }; true`),
			"PostToolUse":      stopAt("pecan"),
			"Stop":             stopAt("hazel"),
		}})))
		talk := c.start(agent.Launch{})
		for word, prompt := range map[string]string{"walnut": "walnut", "pecan": mockmodel.Script("sh echo pecan")} {
			end := talk.Turn(prompt)
			require.Equal(t, event.StatusError, end.Status, word)
			assert.Equal(t, event.CodeBlocked, end.Error.Code)
			assert.Contains(t, end.Error.Message, "seen "+word)
			assert.Empty(t, end.Text)
		}
		assert.Equal(t, event.Result{Status: event.StatusOK, Text: "hazel"}, talk.Turn(mockmodel.Script("say hazel")).Result)
		assert.Contains(t, talk.Texts(event.TypeNotice), "A Stop hook stopped the turn: seen hazel")
	})
}

func TestWhatTheServiceDoesIsShownForWhatItIs(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		delete(c.Env, "ANTHROPIC_API_KEY") // only a subscription has limits
		c.Env["CLAUDE_CODE_OAUTH_TOKEN"], c.Env["ENABLE_TOOL_SEARCH"] = "made-up", "true"
		talk := c.start(agent.Launch{})

		end := talk.Turn(mockmodel.Script("search cats", `call ToolSearch {"query":"select:WebFetch"}`))
		calls, results := talk.OfType(event.TypeToolCall), talk.OfType(event.TypeToolResult)
		require.Len(t, results, 2)
		assert.Equal(t, []string{"web_search", calls[0].CallID}, []string{calls[0].Name, results[0].CallID})
		assert.JSONEq(t, `"A page https://example.com/page"`, string(results[0].Output))
		assert.JSONEq(t, `"WebFetch"`, string(results[1].Output))
		assert.Equal(t, c.model.LastRequest(t).Model, end.Model)

		end = talk.Turn(mockmodel.Script("say One half.", "stop max_tokens 1"))
		texts := talk.Texts(event.TypeText)
		assert.Equal(t, "One half."+texts[len(texts)-1], end.Text)

		const limit = "header anthropic-ratelimit-unified-"
		for i := range 3 {
			talk.Turn(mockmodel.Script(limit+"status allowed_warning", limit+"representative-claim five_hour", limit+"reset 4102444800",
				limit+"5h-reset 4102444800", limit+"5h-surpassed-threshold 0.9", fmt.Sprint(limit, "5h-utilization 0.9", i+1)))
		}
		talk.Turn(mockmodel.Script(limit+"status rejected", limit+"representative-claim five_hour", limit+"overage-status allowed"))
		assert.Equal(t, []string{
			"The five hour limit is near.",
			"The five hour limit has been reached, and Claude Code goes on with extra usage, which is paid.",
		}, talk.Texts(event.TypeNotice))
		resets := new(time.Unix(4102444800, 0).UTC())
		assert.Equal(t, resets, talk.OfType(event.TypeNotice)[0].Until)
		assert.Contains(t, talk.Windows, event.Window{Name: "five_hour", Used: 0.91, ResetsAt: resets})

		for _, failure := range [][2]string{
			{event.CodeBudget, "403 OAuth authentication is currently not allowed for this organization."},
			{event.CodeBudget, "400 Your credit balance is too low to access the Anthropic API."},
			{event.CodePromptTooLong, "400 prompt is too long: 250000 tokens > 200000 maximum"},
		} {
			end = talk.Turn(mockmodel.Script("error " + failure[1]))
			require.NotNil(t, end.Error, failure[1])
			assert.Equal(t, failure[0], end.Error.Code, end.Error.Message)
		}
		assert.Equal(t, event.StatusOK, talk.Turn("again").Status)
		assert.Empty(t, talk.Unknown)
	})
}

func TestAnMCPServersQuestionReachesAPerson(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(ctx context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			form := json.RawMessage(`{"type":"object","properties":{"count":{"type":"integer"}}}`)
			reply, err := call.Session.Elicit(ctx, &mcp.ElicitParams{Message: "How many?", RequestedSchema: form})
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(event.JSON(reply))}}}, nil, err
		})
		listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
		t.Cleanup(listener.Close)

		for oneShot, want := range map[bool]string{false: `{"action":"accept","content":{"count":3}}`, true: `{"action":"decline"}`} {
			talk := c.start(agent.Launch{OneShot: oneShot, MCPServers: map[string]agent.MCPServer{"shop": {URL: listener.URL}}, AllowedTools: []string{"mcp__shop"}})
			talk.Say(mockmodel.Script("call order", "quote"))
			talk.Await("a request", func() bool { return len(talk.Requests) > 0 })
			question := gjson.GetBytes(talk.Requests[0].Input, "questions.0.question").Str
			assert.Contains(t, question, "How many?")
			talk.Answer(talk.Requests[0].ID, agent.Answer{Allow: !oneShot, Answers: map[string]string{question: "3"}})
			assert.JSONEq(t, want, talk.Finish(agent.Answer{}).Text)
		}
	})
}

func TestNoMessageLeavesASessionThatCannotAnswer(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		var picture bytes.Buffer
		require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		talk := c.start(agent.Launch{})
		talk.Send(agent.Message{Text: "look", Attachments: []event.Attachment{{MediaType: "image/jpeg", Data: picture.Bytes()}}})
		require.Equal(t, event.StatusOK, talk.Finish(agent.Answer{}).Status)
		assert.Equal(t, "image/png", c.model.LastRequest(t).Last(mockmodel.RoleImage))

		end := talk.Turn(strings.Repeat("long ", mockmodel.ContextBytes/4))
		require.NotNil(t, end.Error)
		assert.Equal(t, event.CodePromptTooLong, end.Error.Code)
		assert.Equal(t, event.StatusOK, talk.Turn("shorter").Status, talk.Texts(event.TypeNotice))
	})
}
