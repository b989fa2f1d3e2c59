package testkit

import (
	"path/filepath"
	"testing"
)

// UseGemini installs Gemini CLI, logged in to the mock model at url, and returns its path.
func (s *Sandbox) UseGemini(t testing.TB, url string) string {
	t.Helper()
	s.proxyThrough(url)
	s.Env["GOOGLE_GEMINI_BASE_URL"] = url
	s.Env["GEMINI_API_KEY"] = "made-up"
	// Without a model it would first ask the mock to choose one.
	WriteFile(t, filepath.Join(s.Home, ".gemini", "settings.json"), `{
  "model": {"name": "gemini-2.5-pro"},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}
`)
	s.install(t, "node")
	return s.install(t, "gemini")
}
