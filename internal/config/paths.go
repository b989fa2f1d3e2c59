package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// DefaultDataDir returns Belay's directory within the user's data directory.
func DefaultDataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "belay"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no default data directory (%w): set --data-dir", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "belay"), nil
	}
	return filepath.Join(home, ".local", "share", "belay"), nil
}

// FindDataDir returns the data directory of a server with this process's
// environment, so that a client can find it: BELAY_DATA_DIR, else the setting
// in the BELAY_CONFIG file, else the default.
func FindDataDir() (string, error) {
	if dir := os.Getenv("BELAY_DATA_DIR"); dir != "" {
		return absolute(dir), nil
	}
	path := os.Getenv("BELAY_CONFIG")
	if path == "" {
		return DefaultDataDir()
	}
	f, err := readFile(absolute(path))
	if err != nil {
		return "", err
	}
	for key, value := range f.document {
		if dir, _ := value.(string); dir != "" && flagName(key) == "data-dir" {
			return f.resolve(dir), nil
		}
	}
	return DefaultDataDir()
}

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

// expandHome replaces a leading ~/ with the home directory.
func expandHome(path string) string {
	rest, tilde := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); tilde && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

func absolute(path string) string {
	if abs, err := filepath.Abs(expandHome(path)); err == nil {
		return abs
	}
	return path
}
