package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

const fullConfig = `listen = "127.0.0.1:0"
data-dir = "data"
max-agents = 4
idle-after = "1m"
stall-after = "2m"
start-timeout = "30s"
base-path = "/belay"
allow-host = ["belay.test"]
tls-cert = "belay.toml"
tls-key = "belay.toml"
log-level = "warn"
keep-agents = true
keep-for = "2h"
cluster-listen = "127.0.0.1:0"
cluster-advertise = "127.0.0.1:7421"
snapshot-wait = "5s"
snapshot-limit = 64
continue-after-limit = true
public-url = "https://belay.test/belay"

[agents.other]
driver = "acp"
command = "other"
args = ["--acp"]
env = { KEY = "made-up" }
prices = { input = 3, output = 15, cache_read = 0.3, cache_write = 3.75 }
`

// everyConfigKey returns a config file that has every key that a server knows.
func everyConfigKey(t *testing.T, s *testkit.Server) string {
	require.Empty(t, refusedKeys(t, s, fullConfig))
	for _, listed := range listedFlag.FindAllStringSubmatch(helpOf(t, s, "serve"), -1) {
		if name := listed[3]; name != "help" && name != "config" && *recordAs != "" {
			require.Contains(t, fullConfig, name+" = ", "add the new setting to fullConfig")
		}
	}
	return fullConfig
}

var configMistake = regexp.MustCompile(`line \d+: ([\w.-]+)`)

// refusedKeys returns the keys of a config file that a server finds fault with.
// It adds a mistake of its own, so that the server lists them all and does not start.
func refusedKeys(t *testing.T, s *testkit.Server, config string) (keys []string) {
	const unknown = "no-such-key"
	s.Configure(unknown + " = 1\n" + config)
	output, status := s.Run("serve")
	require.NotZero(t, status, output)
	for _, mistake := range configMistake.FindAllStringSubmatch(output, -1) {
		keys = append(keys, mistake[1])
	}
	require.Contains(t, keys, unknown, output)
	return keys[1:]
}

func TestEveryReleasedConfigKeyIsAccepted(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		config, err := os.ReadFile(filepath.Join(release, "belay.toml"))
		require.NoError(t, err)
		s := testkit.NewServer(t)
		assert.Empty(t, refusedKeys(t, s, string(config)))
		underscores := regexp.MustCompile(`(?m)^\w+-`).ReplaceAllStringFunc(string(config), strings.NewReplacer("-", "_").Replace)
		assert.Empty(t, refusedKeys(t, s, underscores))
	})
}

func TestARefusedConfigKeyIsNoticed(t *testing.T) {
	t.Parallel()
	broken := strings.NewReplacer("keep-for", "keep", `"1m"`, "[]", "args", "argv", "cache_read", "cached").Replace(fullConfig)
	assert.Equal(t, []string{"idle-after", "keep", "agents.other.argv", "agents.other.prices.cached"}, refusedKeys(t, testkit.NewServer(t), broken))
}
