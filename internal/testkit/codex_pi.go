package testkit

import (
	"fmt"
	"path/filepath"
	"testing"
)

// UseCodex installs Codex, with the mock model at url as its provider, and returns its path.
// It tries a failed call of the model twice more.
func (s *Sandbox) UseCodex(t testing.TB, url string) string {
	t.Helper()
	return s.useCodex(t, url, `model = "m1"`)
}

// UseDefaultCodex is UseCodex with no model named. Unlike m1, Codex's own default calls its tools from JavaScript.
func (s *Sandbox) UseDefaultCodex(t testing.TB, url string) string {
	t.Helper()
	return s.useCodex(t, url, "")
}

func (s *Sandbox) useCodex(t testing.TB, url, modelSetting string) string {
	t.Helper()
	s.install(t, "node")
	s.proxyThrough(url)
	s.Env["MOCK_KEY"] = "made-up"
	WriteFile(t, filepath.Join(s.Home, ".codex", "config.toml"), modelSetting+fmt.Sprintf(`
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false, shell_snapshot = false }

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
request_max_retries = 0
stream_max_retries = 2
`, url))
	return s.install(t, "codex")
}

// UsePi installs Pi, with the mock model at url as its provider, and returns its path.
// The models m1, the default, and m2 cost $3, $15, $0.30 and $3.75 for a million
// tokens of input, output, cache read and cache write. The model unpriced has no
// prices, and only thinker has an effort. It tries a failed call of the model twice more.
func (s *Sandbox) UsePi(t testing.TB, url string) string {
	t.Helper()
	s.install(t, "node")
	s.proxyThrough(url)
	s.Env["PI_OFFLINE"], s.Env["PI_TELEMETRY"] = "1", "0"
	const priced = `"input":["text","image"],"contextWindow":200000,"cost":{"input":3,"output":15,"cacheRead":0.3,"cacheWrite":3.75}`
	directory := filepath.Join(s.Home, ".pi", "agent")
	WriteFile(t, filepath.Join(directory, "models.json"), fmt.Sprintf(
		`{"providers":{"mock":{"baseUrl":%q,"api":"anthropic-messages","apiKey":"made-up","models":[{"id":"m1",%s},{"id":"m2",%[2]s},{"id":"unpriced"},{"id":"thinker","reasoning":true}]}}}`,
		url, priced))
	WriteFile(t, filepath.Join(directory, "settings.json"),
		`{"defaultProvider":"mock","defaultModel":"m1","retry":{"maxRetries":2,"baseDelayMs":50}}`)
	return s.install(t, "pi")
}
