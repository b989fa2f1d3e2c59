package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/config"
)

// isolate gives the test a home of its own, and none of the user's settings.
func isolate(t *testing.T) (home string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "BELAY_") {
			t.Setenv(name, "")
		}
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_DATA_HOME", filepath.Join(home, "data"))
	return home
}

func parse(t *testing.T, args ...string) (config.Server, error) {
	t.Helper()
	var grammar struct {
		Serve struct{ config.Server } `cmd:"" default:"withargs"`
	}
	parser, err := kong.New(&grammar)
	require.NoError(t, err)
	_, err = parser.Parse(args)
	return grammar.Serve.Server, err
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "belay.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFlagBeatsVariableBeatsFileBeatsDefault(t *testing.T) {
	isolate(t)
	path := write(t, "\uFEFF"+`max-agents = 1
idle_after = "1m"
stall-after = "1h"
allow-host = ["a.example", "b.example:8443"]
base-path = "x/y/"
data-dir = "state"
`)
	t.Setenv("BELAY_CONFIG", path)
	t.Setenv("BELAY_MAX_AGENTS", "2")
	t.Setenv("BELAY_IDLE_AFTER", "2m")
	t.Setenv("BELAY_STALL_AFTER", "")
	t.Setenv("BELAY_START_TIMEOUT", "")

	server, err := parse(t, "--max-agents", "3")
	require.NoError(t, err)
	assert.Equal(t, 3, server.MaxAgents)
	assert.Equal(t, 2*time.Minute, server.IdleAfter)
	assert.Equal(t, time.Hour, server.StallAfter)
	assert.Equal(t, 2*time.Minute, server.StartTimeout)
	assert.Equal(t, "127.0.0.1:7420", server.Listen)
	assert.Equal(t, []string{"a.example", "b.example:8443"}, server.AllowHost)
	assert.Equal(t, "/x/y", server.BasePath)
	assert.Equal(t, filepath.Join(filepath.Dir(path), "state"), server.DataDir)

	found, err := config.FindDataDir()
	require.NoError(t, err)
	assert.Equal(t, server.DataDir, found, "a client finds the same directory")
}

func TestEmptyVariablesAreUnset(t *testing.T) {
	home := isolate(t)
	for _, name := range []string{"DATA_DIR", "CONFIG", "TLS_CERT", "ALLOW_HOST", "LOG_LEVEL", "LISTEN"} {
		t.Setenv("BELAY_"+name, "")
	}
	server, err := parse(t)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(home, "data", "belay"), server.DataDir)
	assert.Equal(t, "info", server.LogLevel)
	assert.Empty(t, server.AllowHost)
}

func TestBadFlagsAreNamed(t *testing.T) {
	isolate(t)
	for arg, want := range map[string]string{
		"--max-agents=0":                  "--max-agents (BELAY_MAX_AGENTS): must be above zero",
		"--listen=7420":                   "not a host and a port",
		"--listen=:70000":                 "not a host and a port",
		"--base-path=/a/../b":             "not a plain URL path",
		"--allow-host=https://a.example":  "not a host name",
		"--tls-key=" + write(t, ""):       "--tls-key needs --tls-cert too",
		"--cluster-advertise=a.example:1": "--cluster-advertise needs --cluster-listen too",
		"--tls-cert=/no/such.pem":         "no such file",
		"--config=/no/such.toml":          "config file: open /no/such.toml",
	} {
		_, err := parse(t, arg)
		assert.ErrorContains(t, err, want, arg)
	}
}

func TestProfiles(t *testing.T) {
	home := isolate(t)
	path := write(t, `
[agents.work]
driver = "one"
env = { ACCOUNT_DIR = "~/.work" }

[agents.local]
driver = "two"
command = "bin/agent"
args = ["--serve"]
prices = { input = 2, output = 7.5, cache_read = 0 }
`)
	server, err := parse(t, "--config", path)
	require.NoError(t, err)
	require.Len(t, server.Profiles, 2)
	work, local := server.Profiles[0], server.Profiles[1]
	assert.Equal(t, map[string]string{"ACCOUNT_DIR": filepath.Join(home, ".work")}, work.Env)
	assert.Nil(t, work.Prices)
	assert.Equal(t, filepath.Join(filepath.Dir(path), "bin", "agent"), local.Command)
	assert.Equal(t, []string{"--serve"}, local.Args)
	assert.Equal(t, &config.Prices{Input: 2, Output: 7.5, CacheWrite: 2}, local.Prices)
	assert.EqualError(t, local.Mistake("driver", "unknown"), path+": line 7: agents.local.driver: unknown")
	assert.ErrorContains(t, work.Mistake("command", "missing"), "line 2: ")
}

func TestEveryMistakeHasItsLine(t *testing.T) {
	isolate(t)
	for text, want := range map[string]string{
		`listen = "a`:                           "line 2: ",
		"max-agents = 1\nmax-agents = 2":        "line 3: ",
		"[agents.a]\n[agents.a]":                "line 3: ",
		"max-agents = 1\nmax_agents = 2":        "line 3: max_agents: max-agents is set twice",
		`max-agent = 1`:                         "line 2: max-agent: unknown setting",
		`config = "other.toml"`:                 "line 2: config: unknown setting",
		`max-agents = "many"`:                   "line 2: max-agents: expected",
		`max-agents = -1`:                       "line 2: max-agents: must be above zero",
		`max-agents = [1]`:                      "line 2: max-agents: must be one value",
		`idle-after = 15`:                       "line 2: idle-after: expected duration",
		`listen = 7420`:                         "line 2: listen: must be a string",
		`log-level = "loud"`:                    "line 2: log-level: must be one of",
		`allow-host = [1]`:                      "line 2: allow-host: must be a list of strings",
		`tls-cert = "belay.toml"`:               "line 2: tls-cert: needs tls-key too",
		"[[agents]]\nname = 'a'":                "line 2: agents: must be a table",
		`[agents."a b"]`:                        "line 2: agents.a b: a name is",
		"[agents.a]\n\ncomand = 'x'":            "line 4: agents.a.comand: unknown key",
		"[agents.a]\nargs = '--x'":              "line 3: agents.a.args: must be a list",
		"[agents.a.env]\nA = 'x'\nB = 1":        "line 4: agents.a.env.B: must be a string",
		"[agents.a]\nprices = {input = 1}":      "line 3: agents.a.prices: needs a price for output",
		"[agents.a]\nprices.output = -1":        "line 3: agents.a.prices.output: must be a number",
		"[agents.a.prices]\ninput = 1\nout = 2": "line 4: agents.a.prices.out: unknown price",
	} {
		path := write(t, "# settings\n"+text)
		_, err := parse(t, "--config", path, "--max-agents=4")
		assert.ErrorContains(t, err, path+": "+want, text)
	}
}

func TestMistakesAreReportedTogetherInOrder(t *testing.T) {
	isolate(t)
	_, err := parse(t, "--config", write(t, "zebra = 1\nmax-agents = 0\n[agents.a]\ndriver = 1"))
	require.Error(t, err)
	assert.Regexp(t, `^.*line 1: zebra.*\n.*line 2: max-agents.*\n.*line 4: agents.a.driver.*$`, err.Error())
}
