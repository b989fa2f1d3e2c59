package config

import (
	"os"
	"path/filepath"
)

// RoleDirs returns the directories that may hold the user's roles. Those in a later one win.
func (s *Server) RoleDirs() []string {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		base = absolute("~/.config")
	}
	dirs := []string{filepath.Join(base, "belay", "roles")}
	if s.Config != "" {
		dirs = append(dirs, filepath.Join(filepath.Dir(s.Config), "roles"))
	}
	return dirs
}
