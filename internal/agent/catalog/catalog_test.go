package catalog_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// machine is a host with some commands installed.
type machine struct {
	proc.Host
	installed []string
	root      bool
	upgraded  time.Time
	runs      atomic.Int32
	version   string // what every command prints, if not the usual
	lookups   atomic.Int32
}

func (m *machine) Info(context.Context) (proc.Info, error) {
	return proc.Info{WorkDir: "/", Privileged: m.root}, nil
}

func (m *machine) LookPath(_ context.Context, command string) (string, error) {
	m.lookups.Add(1)
	if command == proc.Self || slices.Contains(m.installed, command) {
		return command, nil
	}
	return "", proc.ErrNoCommand
}

func (m *machine) Stat(_ context.Context, path string) (proc.FileInfo, error) {
	return proc.FileInfo{Path: path, ModTime: m.upgraded}, nil
}

func (m *machine) Run(context.Context, proc.Command) (proc.Captured, error) {
	m.runs.Add(1)
	return proc.Captured{Stdout: []byte(cmp.Or(m.version, "some-cli 1.2.3-rc1 (build 7)\n"))}, nil
}

func (*machine) Start(context.Context, proc.Spec) (proc.Process, error) {
	return nil, proc.ErrUnreachable
}

func newCatalog(t *testing.T, profiles ...config.Profile) *catalog.Catalog {
	t.Helper()
	c, err := catalog.New(profiles)
	require.NoError(t, err)
	return c
}

func statusOf(t *testing.T, c *catalog.Catalog, host proc.Host, name string) catalog.Status {
	t.Helper()
	list := c.List(t.Context(), host)
	i := slices.IndexFunc(list, func(s catalog.Status) bool { return s.Name == name })
	require.GreaterOrEqual(t, i, 0)
	return list[i]
}

func TestTheDefaultIsTheFirstInstalledAndARunNeverGetsTheDemo(t *testing.T) {
	c := newCatalog(t, config.Profile{Name: "priced", Driver: "demo"}, config.Profile{Name: "mine", Driver: "acp", Command: "my-agent"})
	for want, installed := range map[string][]string{"claude": {"gemini", "claude"}, "gemini": {"my-agent", "gemini"}, "mine": {"my-agent"}, "demo": nil} {
		host := &machine{installed: installed}
		found, err := c.Default(t.Context(), host, false)
		require.NoError(t, err)
		assert.Equal(t, want, found.Name)
		assert.True(t, statusOf(t, c, host, want).Default)
	}
	_, err := c.Default(t.Context(), &machine{}, true)
	assert.True(t, fault.Is(err, fault.Invalid))
	assert.ErrorContains(t, err, "none is installed")
}

func TestNoDriverTakesEndlessNestingForAMessage(t *testing.T) {
	deep := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) // at the limit on a line, recursion would end the server
	for _, each := range newCatalog(t).All() {
		_, protocol, err := each.Prepare(agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeDefault}})
		require.NoError(t, err)
		line := proc.Line{Text: `{"type":"turn_start","method":"_any","params":` + deep + `}`}
		assert.False(t, protocol.Line(new(agenttest.Recorder), line), each.Name)
	}
}

func TestProfilesAddAgentsAndChangeBuiltInOnes(t *testing.T) {
	c := newCatalog(t,
		config.Profile{Name: "gemini", Command: "/opt/gemini", Prices: &config.Prices{Input: 1}},
		config.Profile{Name: "work", Driver: "claude", Env: map[string]string{"A": "b"}})

	gemini, err := c.Get("gemini")
	require.NoError(t, err)
	assert.Equal(t, "/opt/gemini", gemini.Command.Path)
	assert.True(t, gemini.Capabilities().Cost)

	work, err := c.Get("work")
	require.NoError(t, err)
	assert.Equal(t, "claude", work.Command.Path)
	assert.Equal(t, "b", work.Command.Env["A"])

	for _, each := range c.All() {
		assert.Subset(t, each.Command.Unset, []string{"CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI_IN_SHELL"}, each.Name)
	}
	_, err = c.Get("missing")
	assert.ErrorContains(t, err, "work")
}

func TestEveryBadProfileIsNamed(t *testing.T) {
	_, err := catalog.New([]config.Profile{{Name: "a"}, {Name: "b", Driver: "gpt"}, {Name: "c", Driver: "acp"}})
	require.ErrorContains(t, err, "agents.a.driver: is missing")
	require.ErrorContains(t, err, `agents.b.driver: must be one of claude`)
	require.ErrorContains(t, err, "agents.c.command: is needed")
}

func TestAVersionIsFetchedOnceUntilAnUpgrade(t *testing.T) {
	c, host := newCatalog(t), &machine{installed: []string{"gemini"}}
	assert.Equal(t, "1.2.3-rc1", statusOf(t, c, host, "gemini").Version)
	missing := statusOf(t, c, host, "claude")
	assert.False(t, missing.Available)
	assert.Contains(t, missing.Hint, "npm install")
	assert.EqualValues(t, 1, host.runs.Load())

	host.upgraded = time.Now()
	c.List(t.Context(), host)
	assert.EqualValues(t, 2, host.runs.Load())
}

func TestOnlyAVersionThatIsKnownToFailIsRefused(t *testing.T) {
	for version, want := range map[string][2]bool{
		"0.9.0": {true, false}, "0.39.1-nightly.2": {true, false}, "0.39.1": {}, "0.72.0": {}, "0.100.0": {false, true},
		"0.0.0": {}, "0.1.2.3": {}, "a build of today": {},
	} {
		c := newCatalog(t, config.Profile{Name: "fork", Driver: "gemini", Command: "fork"})
		host := &machine{installed: []string{"gemini", "fork"}, version: version}
		assert.Equal(t, want[0], c.CheckVersion(t.Context(), host, "gemini") != nil, version)
		status := statusOf(t, c, host, "gemini")
		assert.Equal(t, want, [2]bool{status.TooOld, status.NewerThanTested}, version)
		assert.NoError(t, c.CheckVersion(t.Context(), host, "fork"), "another program's version says nothing")
	}
}

func TestARefusalLastsUntilAnUpgradeAfterWhichTheHostIsNotAsked(t *testing.T) {
	c, host := newCatalog(t), &machine{installed: []string{"claude"}, version: "2.0.1 (Claude Code)"}
	require.ErrorContains(t, c.CheckVersion(t.Context(), host, "claude"), "version 2.0.1, and Belay needs 2.1.88")
	require.Error(t, c.CheckVersion(t.Context(), host, "claude"))
	assert.EqualValues(t, 1, host.runs.Load())

	host.version, host.upgraded = "2.1.204 (Claude Code)", time.Now()
	require.NoError(t, c.CheckVersion(t.Context(), host, "claude"))
	lookups := host.lookups.Load()
	require.NoError(t, c.CheckVersion(t.Context(), host, "claude"))
	assert.Equal(t, lookups, host.lookups.Load())
}

func TestModesAreThoseThatWorkOnTheHost(t *testing.T) {
	c := newCatalog(t)
	assert.NotContains(t, statusOf(t, c, &machine{root: true}, "claude").Capabilities.PermissionModes, agent.ModeBypass)
	assert.Contains(t, statusOf(t, c, &machine{}, "claude").Capabilities.PermissionModes, agent.ModeBypass)
}
