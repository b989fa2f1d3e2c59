package testkit

import (
	"fmt"
	"path/filepath"
	"testing"
)

// UseOpencode installs opencode, with the mock model at url as its only provider, and returns
// its path. Its models are mock/m1, the default, mock/m2, and mock/thinker, which has an effort.
// It asks before a command or an edit.
func (s *Sandbox) UseOpencode(t testing.TB, url string) string {
	t.Helper()
	s.proxyThrough(url)
	for _, feature := range []string{"MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"} {
		s.Env["OPENCODE_DISABLE_"+feature] = "1"
	}
	const model = `{"limit": {"context": 200000, "output": 8000}, "modalities": {"input": ["text", "image"], "output": ["text"]}}`
	// Its call for a title would play the prompt's script too.
	WriteFile(t, filepath.Join(s.Home, ".config", "opencode", "opencode.json"), fmt.Sprintf(`{
  "$schema": "https://opencode.ai/config.json",
  "model": "mock/m1",
  "enabled_providers": ["mock"],
  "provider": {"mock": {
    "npm": "@ai-sdk/openai",
    "options": {"baseURL": "%s/v1", "apiKey": "made-up"},
    "models": {"m1": %s, "m2": %[2]s, "thinker": {"reasoning": true}}
  }},
  "agent": {"title": {"disable": true}},
  "permission": {"bash": "ask", "edit": "ask"}
}
`, url, model))
	return s.install(t, "opencode")
}
