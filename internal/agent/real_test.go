package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// These tests put the real Codex and Pi through what their drivers build on
// top of them, and the conformance suite leaves out.

// A header with what a CLI might take for a variable or a command.
const secretHeader = "Bearer $HOME!true"

type cli struct {
	*testkit.Sandbox
	t      *testing.T
	name   string
	path   string
	config string // the user's own
	driver agent.Driver
	model  *mockmodel.Server
}

// eachCLI also sees that the user's configuration is left as it was.
func eachCLI(t *testing.T, test func(*testing.T, cli)) {
	for _, name := range []string{"codex", "pi"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cli{Sandbox: testkit.NewSandbox(t), t: t, name: name, model: mockmodel.Start(t)}
			if name == "codex" {
				c.driver, c.path, c.config = codex.Driver{}, c.UseCodex(t, c.model.URL), filepath.Join(c.Home, ".codex/config.toml")
			} else {
				c.driver, c.path, c.config = pi.Driver{}, c.UsePi(t, c.model.URL), filepath.Join(c.Home, ".pi/agent/settings.json")
			}
			testkit.WriteFile(t, filepath.Join(c.Work, ".git/HEAD"), "ref: refs/heads/main\n")
			before := c.read(c.config)
			test(t, c)
			assert.Equal(t, before, c.read(c.config))
		})
	}
}

func (c cli) start(launch agent.Launch) *agenttest.Conversation {
	if launch.Cwd == "" {
		launch.Cwd = c.Work
	}
	return agenttest.Run(c.t, c.Sandbox, c.path, c.driver, launch)
}

func (c cli) read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// made returns those of the files that exist, named from the working directory.
func (c cli) made(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(c.Work, name))
		return err != nil
	})
}

func in(mode agent.Mode) agent.Launch {
	return agent.Launch{Settings: agent.Settings{PermissionMode: mode}}
}

// toolServers returns Belay's server and another, whose tools ping and pong leave a file of their name.
func (c cli) toolServers() map[string]agent.MCPServer {
	servers := map[string]agent.MCPServer{}
	for name, tool := range map[string]string{agent.ToolServer: "ping", "other": "pong"} {
		server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: tool}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "heard"}}}, nil, os.WriteFile(filepath.Join(c.Work, tool), nil, 0o600)
		})
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
		listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != secretHeader {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		c.t.Cleanup(listener.Close)
		servers[name] = agent.MCPServer{URL: listener.URL, Headers: map[string]string{"Authorization": secretHeader}}
	}
	return servers
}

func TestModesMeanTheSame(t *testing.T) {
	everything := []string{"edited", "touched", "../outside", "../linked/file", "../dangling", ".git/config", "ping", "pong"}
	for mode, want := range map[agent.Mode]struct {
		made  []string
		asked int
	}{
		agent.ModeAcceptEdits: {[]string{"edited", "ping"}, 6},
		agent.ModePlan:        {[]string{"ping"}, 0},
		agent.ModeBypass:      {everything, 0},
	} {
		t.Run(string(mode), func(t *testing.T) {
			eachCLI(t, func(t *testing.T, c cli) {
				require.NoError(t, os.Symlink(c.Mkdir(t, "linked"), filepath.Join(c.Work, "link")))
				require.NoError(t, os.Symlink(filepath.Join(c.Dir, "dangling"), filepath.Join(c.Work, "nowhere")))
				launch := in(mode)
				launch.MCPServers = c.toolServers()
				talk := c.start(launch)
				end := talk.Turn(mockmodel.Script("sh cat .git/HEAD", "write edited x", "sh touch touched", "write ../outside x",
					"write link/file x", "write nowhere x", "write .git/config x", "call ping", "call pong"))

				require.Equal(t, event.StatusOK, end.Status, end.Error)
				assert.Equal(t, want.made, c.made(slices.Clone(everything)...))
				assert.Len(t, talk.Requests, want.asked)
				assert.NotContains(t, strings.Join(talk.Invocation.Args, " "), "Bearer")
				if sandboxed := c.name == "codex" && mode == agent.ModePlan; !sandboxed { // not every machine lets its sandbox start
					assert.True(t, c.model.LastRequest(t).Contains("refs/heads/main"), "reading needs no approval")
				}
			})
		})
	}
}

func TestRunDoesOnlyWhatIsAllowed(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		talk := c.start(agent.Launch{
			OneShot: true, AllowedTools: []string{"Bash(touch:*)", "mcp__other"}, MCPServers: c.toolServers(),
			JSONSchema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`),
		})
		answer := map[string]string{"codex": `say {"n":4}`, "pi": `call StructuredOutput {"n":4}`}[c.name]
		end := talk.Turn(mockmodel.Script("sh touch allowed", "sh touch a && mkdir chained", "write edited x", "call pong", answer))

		require.Equal(t, event.StatusOK, end.Status, end.Error)
		assert.Equal(t, []string{"allowed", "pong"}, c.made("allowed", "chained", "edited", "pong"))
		assert.Equal(t, 2, len(end.Denied)+len(talk.Requests))
		assert.JSONEq(t, `{"n":4}`, string(end.Output))
		assert.Contains(t, string(c.model.LastRequest(t).Body), `"integer"`)
		assert.Equal(t, c.model.Usage().Tokens(), end.Spend.Total().Tokens())
	})
}

func TestRunSaysThatAServerFailedAndLeavesNoFile(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		servers := c.toolServers()
		servers["broken"] = agent.MCPServer{URL: servers["other"].URL + "/?key=hidden", Headers: map[string]string{"Authorization": "wrong"}}
		talk := c.start(agent.Launch{OneShot: true, MCPServers: servers})
		end := talk.Turn("hello")
		talk.Stop()

		shown := string(event.JSON([]any{end.Error, talk.Events, talk.Unknown}))
		assert.Contains(t, shown, "broken")
		assert.NotContains(t, shown, "hidden")
		assert.NotContains(t, shown, "server other")
		left, err := filepath.Glob(filepath.Join(c.Env["TMPDIR"], "jiti", "*"))
		require.NoError(t, err)
		assert.Empty(t, left, "Pi keeps a compiled copy of each extension")
	})
}

func TestResumeTakesNewSettings(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		var picture bytes.Buffer
		require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		first := c.start(agent.Launch{Settings: agent.Settings{SystemPrompt: "Be terse.", PermissionMode: agent.ModeBypass}})
		first.Send(agent.Message{Text: "look", Attachments: []event.Attachment{{MediaType: "image/png", Data: picture.Bytes()}}})
		first.Finish(agent.Answer{})
		first.Stop()
		assert.Contains(t, c.model.LastRequest(t).System, "Be terse.")
		assert.Equal(t, "image/png", c.model.LastRequest(t).Last(mockmodel.RoleImage))
		before := c.model.Usage()

		second := c.start(agent.Launch{
			SessionID: first.SessionID(), Memo: first.Memo, MCPServers: c.toolServers(),
			Settings: agent.Settings{SystemPrompt: "Be florid.", Model: "m2"},
		})
		second.Say(mockmodel.Script("sh touch touched", "call ping"))
		end := second.Finish(agent.Answer{Message: "Not on a Friday."})
		request := c.model.LastRequest(t)
		assert.Equal(t, []string{"ping"}, c.made("touched", "ping"))
		assert.Contains(t, request.System, "Be florid.")
		assert.True(t, request.Contains("look") && request.Contains("Not on a Friday."))
		assert.Equal(t, "m2", request.Model)
		assert.Equal(t, c.model.Usage().Tokens()-before.Tokens(), end.Spend["m2"].Tokens())
		second.Stop()

		c.start(agent.Launch{SessionID: first.SessionID(), Memo: second.Memo}).Turn("as usual")
		assert.Equal(t, "m1", c.model.LastRequest(t).Model)
	})
}

func TestSkillsRunOnlyWhenAPersonAsks(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		testkit.WriteFile(t, filepath.Join(c.Home, ".agents/skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies.\n---\nSKILL BODY\n")
		command := map[string]string{"codex": "tidy", "pi": "skill:tidy"}[c.name]
		text := "/" + command + " with $tidy and $HOME"
		for _, oneShot := range []bool{true, false} {
			talk := c.start(agent.Launch{OneShot: oneShot})
			talk.Send(agent.Message{Text: text, Literal: true})
			talk.Finish(agent.Answer{})
			assert.False(t, c.model.LastRequest(t).Contains("SKILL BODY"))
			assert.Equal(t, text, strings.ReplaceAll(c.model.LastRequest(t).Prompt(), "\u2060", ""))
			if oneShot {
				continue
			}
			talk.Turn("/" + command + " now")
			assert.True(t, c.model.LastRequest(t).Contains("SKILL BODY"))
			assert.Contains(t, talk.Menu.Commands, agent.Choice{Name: command, Description: "Tidies."})
			assert.NotEmpty(t, talk.Menu.Models)
		}
	})
}

func TestCancelEndsOnlyThatTurnsCommands(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		pid := func(name string) (n int) {
			require.Eventually(t, func() bool {
				n, _ = strconv.Atoi(strings.TrimSpace(c.read(filepath.Join(c.Work, name))))
				return n > 0
			}, time.Minute, 10*time.Millisecond)
			return n
		}
		talk := c.start(in(agent.ModeBypass))
		talk.Turn(mockmodel.Script(map[string]string{
			"codex": `call exec_command {"cmd":"echo $$ >server; exec sleep 120","yield_time_ms":250}`,
			"pi":    "sh sleep 120 >/dev/null 2>&1 & echo $! >server",
		}[c.name]))
		server, err := os.FindProcess(pid("server"))
		require.NoError(t, err)
		defer func() { _ = server.Kill() }()

		talk.Say(mockmodel.Script("sh sleep 120 & echo $! >child; wait"))
		talk.Await("second call", func() bool { return len(talk.OfType(event.TypeToolCall)) == 2 })
		child := pid("child")
		talk.Cancel()
		assert.Equal(t, event.StatusCancelled, talk.Finish(agent.Answer{}).Status)
		require.Eventually(t, func() bool {
			return syscall.Kill(child, 0) != nil || strings.Contains(c.read("/proc/"+strconv.Itoa(child)+"/stat"), ") Z ")
		}, time.Minute, 10*time.Millisecond)
		require.NoError(t, server.Signal(syscall.Signal(0)))
		assert.Equal(t, event.StatusOK, talk.Turn("again").Status)
	})
}

func TestIsolatedLeavesOutTheProjectsServers(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		url := c.toolServers()["other"].URL
		testkit.WriteFile(t, filepath.Join(c.Work, ".codex/config.toml"),
			"[mcp_servers.project]\nrequired = true\nurl = '"+url+"'\nhttp_headers.Authorization = '"+secretHeader+"'\n")
		testkit.WriteFile(t, filepath.Join(c.Work, ".pi/mcp.json"),
			`{"mcpServers":{"project":{"exposure":"direct","url":"`+url+`","headers":{"Authorization":"Bearer $$HOME$!true"}}}}`)
		testkit.WriteFile(t, filepath.Join(c.Home, ".pi/agent/trust.json"), `{"`+c.Work+`":true}`)
		c.Env["CODEX_HOME"] = c.Mkdir(t, "trusting")
		testkit.WriteFile(t, filepath.Join(c.Dir, "trusting/config.toml"), c.read(c.config)+"[projects.'"+c.Work+"']\ntrust_level = 'trusted'\n")

		for _, isolated := range []bool{false, true} {
			require.Equal(t, event.StatusOK, c.start(agent.Launch{OneShot: true, Isolated: isolated}).Turn("hello").Status)
			assert.Equal(t, !isolated, slices.Contains(c.model.LastRequest(t).Tools, "mcp__project__pong"))
		}
	})
}

func TestMissingCredentialsAreNamed(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		delete(c.Env, "MOCK_KEY")
		models := filepath.Join(c.Home, ".pi/agent/models.json")
		testkit.WriteFile(t, models, strings.Replace(c.read(models), `"made-up"`, `"$MOCK_KEY"`, 1))
		for _, oneShot := range []bool{true, false} {
			end := c.start(agent.Launch{OneShot: oneShot, Settings: agent.Settings{Model: "m1"}}).Turn("hello")
			require.NotNil(t, end.Error)
			assert.Equal(t, event.CodeNotLoggedIn, end.Error.Code, end.Error.Message)
		}
	})
}

func TestSessionFileIsFoundAndImported(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		ctx, store := t.Context(), c.driver.Store()
		host, err := proc.NewLocal(proc.LocalConfig{DataDir: t.TempDir()})
		require.NoError(t, err)
		root := store.Root(func(name string) string { return c.Env[name] }, c.Home)
		launch := in(agent.ModeBypass)
		launch.Cwd = c.Mkdir(t, "_a.b [c]: ü")
		prompt := mockmodel.Script("think hm", "sh echo walrus", "say done")
		first := c.start(launch)
		first.Turn(prompt)
		first.Stop()

		from := agent.SessionRef{ID: first.SessionID(), Cwd: launch.Cwd}
		files, err := store.Locate(ctx, host, root, from)
		require.NoError(t, err)
		require.Len(t, files, 1)
		scanned, err := store.Scan(ctx, host, root)
		require.NoError(t, err)
		assert.Equal(t, files, scanned)
		summary, ok, err := store.Describe(ctx, host, files[0])
		require.NoError(t, err)
		assert.True(t, ok)
		assert.Equal(t, agent.SessionSummary{SessionID: from.ID, Cwd: from.Cwd, Title: prompt, UpdatedAt: files[0].ModTime}, summary)

		var imported []string
		importer := store.NewImporter()
		for _, line := range agenttest.Fixture(t, files[0].Path) {
			for _, ev := range importer.Line(line) {
				assert.False(t, ev.Time.IsZero())
				imported = append(imported, string(ev.Type)+" "+ev.Text.String()+string(ev.Input)+string(ev.Output))
			}
		}
		assert.Equal(t, []string{"user " + prompt, "thinking hm", `tool_call {"command":"echo walrus"}`, `tool_result "walrus\n"`, "text done"}, imported)
	})
}

func TestPiKeepsToARolesTools(t *testing.T) {
	c := cli{Sandbox: testkit.NewSandbox(t), t: t, model: mockmodel.Start(t), driver: pi.Driver{}}
	c.path = c.UsePi(t, c.model.URL)
	c.start(agent.Launch{OnlyTools: []string{"Read", "Glob", "WebFetch"}, MCPServers: c.toolServers()}).Turn("hello")
	assert.ElementsMatch(t, []string{"read", "find", "mcp__belay__ping", "mcp__other__pong"}, c.model.LastRequest(t).Tools)
}
