package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// subject is all that the conformance suite knows of an agent beyond what GET /agents says.
type subject struct {
	name       string
	variant    string                                                         // tells apart the subjects that are one agent
	install    func(s *testkit.Sandbox, t testing.TB, modelURL string) string // nil for the demo, which has no model
	otherModel string
	files      string // where it keeps conversations, below the home directory
	profile    string // for an agent that is not built in
}

func subjects() []subject {
	return []subject{
		{name: "claude", install: (*testkit.Sandbox).UseClaude, otherModel: "claude-haiku-4-5", files: ".claude/projects"},
		{name: "claude", variant: "-older", install: (*testkit.Sandbox).UseOlderClaude, otherModel: "claude-haiku-4-5", files: ".claude/projects"},
		{name: "codex", install: (*testkit.Sandbox).UseCodex, otherModel: "m2", files: ".codex/sessions"},
		{name: "codex", variant: "-default", install: (*testkit.Sandbox).UseDefaultCodex, otherModel: "gpt-6.2-sol", files: ".codex/sessions"},
		{name: "pi", install: (*testkit.Sandbox).UsePi, otherModel: "m2", files: ".pi/agent/sessions"},
		{name: "gemini", install: (*testkit.Sandbox).UseGemini, otherModel: "gemini-other", files: ".gemini/tmp"},
		{name: "opencode", install: (*testkit.Sandbox).UseOpencode, otherModel: "mock/m2", profile: opencodeProfile},
		{name: "demo", otherModel: "other", files: ".local/state/belay-demo"},
	}
}

// plain reports whether Belay knows nothing of the agent but its protocol: not its files, its ids or its retries.
func (s subject) plain() bool { return s.profile != "" }

const opencodeProfile = `
[agents.opencode]
driver = "acp"
command = "opencode"
args = ["acp"]
`

// trial is a server with one agent installed, and its model.
type trial struct {
	*testkit.Server
	subject
	t     *testing.T
	model *mockmodel.Server // nil for the demo
	can   agent.Capabilities
}

// forEachAgent runs a test once for each built-in agent, as it is pinned. When tests are thorough, it is forEachSubject.
func forEachAgent(t *testing.T, test func(t *testing.T, c *trial)) {
	t.Helper()
	forEach(t, slices.DeleteFunc(subjects(), func(s subject) bool { return !testkit.Thorough() && (s.variant != "" || s.plain()) }), test)
}

// forEachSubject runs a test on the variants and the plain profile too.
func forEachSubject(t *testing.T, test func(t *testing.T, c *trial)) {
	t.Helper()
	forEach(t, subjects(), test)
}

// forEach also checks that no agent changes the user's configuration.
func forEach(t *testing.T, chosen []subject, test func(t *testing.T, c *trial)) {
	t.Helper()
	t.Parallel()
	for _, each := range chosen {
		t.Run(each.name+each.variant, func(t *testing.T) {
			t.Parallel()
			c := &trial{subject: each, t: t}
			if each.install != nil {
				c.model = mockmodel.Start(t)
			}
			c.Server = testkit.NewServer(t)
			if each.install != nil {
				each.install(c.Sandbox, t, c.model.URL)
			}
			if each.profile != "" {
				c.Configure(each.profile)
			}
			configuration := filesBelow(t, c.Home)
			c.Start()
			c.can = c.knownCapabilities()

			test(t, c)

			c.Stop()
			for path, before := range configuration {
				after, err := os.ReadFile(path)
				require.NoError(t, err)
				assert.Equal(t, before, string(after), "%s was edited", path)
			}
			for path := range filesBelow(t, c.Work) {
				assert.NotContains(t, strings.TrimPrefix(path, c.Work), "/.", "configuration was left in the project")
			}
		})
	}
}

func filesBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	}))
	return files
}

// capabilitiesBySubject spares each trial the start of a CLI for its list of models.
var capabilitiesBySubject sync.Map

func (c *trial) knownCapabilities() agent.Capabilities {
	stored, _ := capabilitiesBySubject.Load(c.name + c.variant)
	can, known := stored.(agent.Capabilities)
	if !known {
		can = c.capabilities()
		capabilitiesBySubject.Store(c.name+c.variant, can)
	}
	return can
}

func (c *trial) capabilities() agent.Capabilities {
	var list struct {
		Agents []struct {
			Name, Version      string
			Available, Default bool
			Capabilities       agent.Capabilities
		}
	}
	c.Get("/agents").Expect(http.StatusOK).Into(&list)
	for _, listed := range list.Agents {
		if listed.Name == c.name {
			require.True(c.t, listed.Available && listed.Default)
			return listed.Capabilities
		}
	}
	require.FailNow(c.t, "the agent is not listed")
	return agent.Capabilities{}
}

// counting is the text to stream slowly, since the demo does that only when it counts.
const counting = "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20"

// script returns a prompt that plays actions of the mock model, in the demo's words if need be.
func (c *trial) script(actions ...string) string {
	if c.model != nil {
		return mockmodel.Script(actions...)
	}
	var lines []string
	for _, action := range actions {
		switch verb, argument, _ := strings.Cut(action, " "); verb {
		case "sh":
			action = "run " + argument
		case "slow":
			action = "count 20"
		case "gate":
			action = "wait " + filepath.Join(c.Dir, argument)
		case "status":
			action = "fail"
		}
		lines = append(lines, action)
	}
	return "\n" + strings.Join(lines, "\n")
}

func (c *trial) open(gate string) {
	if c.model != nil {
		c.model.Open(gate)
	} else {
		testkit.WriteFile(c.t, filepath.Join(c.Dir, gate), "")
	}
}

// past runs one more turn in a block, and returns all that the model was shown for it.
func (c *trial) past(id string) string {
	c.t.Helper()
	if c.model == nil {
		return c.succeed(id, "recall").Text
	}
	c.succeed(id, c.script("say I remember"))
	request := c.model.LastRequest(c.t)
	shown := []string{request.System}
	for _, part := range request.Parts {
		shown = append(shown, part.Text)
	}
	return strings.Join(shown, "\n")
}

// served returns the tokens that the model has served, over this many whole turns.
func (c *trial) served(turns int) (usage event.Usage) {
	if c.model != nil {
		return c.model.Usage()
	}
	for range turns {
		usage = usage.Plus(demo.TurnUsage())
	}
	return usage
}

// checkUsage compares a block's usage with what was served, and its cost with what the agent claims to report.
func (c *trial) checkUsage(b testkit.Block, turns int) {
	c.t.Helper()
	usage := b.Usage.Own
	if c.plain() && usage.Incomplete { // opencode reports only a turn's last call of the model
		assert.Less(c.t, usage.Tokens(), c.served(turns).Tokens())
		return
	}
	if c.can.Cost {
		assert.Positive(c.t, usage.Cost())
		usage.CostUSD = nil
	}
	assert.Equal(c.t, c.served(turns), usage)
}

// succeed runs a turn that needs no person, and that must end well.
func (c *trial) succeed(id, text string) event.Result {
	c.t.Helper()
	result := c.Ask(id, text)
	require.Equal(c.t, event.StatusOK, result.Status, "%s", event.JSON(result))
	return result
}

// decide runs a turn that makes one request, and returns the request and the turn's result.
func (c *trial) decide(id, text, decision string) (event.Event, event.Result) {
	c.t.Helper()
	message := c.Send(id, text)
	request := c.WaitRequest(id)
	assert.Equal(c.t, "needs_input", c.Block(id).State)
	c.Answer(id, request.RequestID, decision)
	result := c.WaitResult(id, message)
	require.Equal(c.t, event.StatusOK, result.Status, "%s", event.JSON(result))
	return request, result
}

// startCommand sends a message whose turn begins with a shell command, and returns once that runs.
func (c *trial) startCommand(id, command string, then ...string) (message string, running testkit.Process) {
	c.t.Helper()
	pidFile := c.file("command.pid")
	require.NoError(c.t, os.RemoveAll(pidFile))
	testkit.WriteFile(c.t, c.file("command.sh"), "echo $$ > "+pidFile+"\n"+command+"\n")
	message = c.Send(id, c.script(append([]string{"sh sh command.sh"}, then...)...))
	c.Answer(id, c.WaitRequest(id).RequestID, "allow")
	return message, testkit.WaitForPIDFile(c.t, pidFile)
}

func (c *trial) file(name string) string { return filepath.Join(c.Work, name) }
