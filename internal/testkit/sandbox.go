// Package testkit runs Belay and the agent CLIs for tests and benchmarks, cut
// off from the contributor's own home, credentials and conversations.
package testkit

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the repository's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Skip skips a test that needs more than Go, or fails it under BELAY_TEST_ALL=1.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("BELAY_TEST_ALL") == "1" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Tool returns the path of a program that the project installed, and skips the test if there is none.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(filepath.Join(Root(), ".tools", "bin", name))
	if err != nil {
		Skip(t, "%s is not in .tools/bin: `make test` installs it", name)
	}
	return path
}

// Sandbox is a scratch home, and an environment built from nothing.
type Sandbox struct {
	Dir  string // holds the others, and has no symbolic link in its path
	Home string
	Work string // an empty project
	Bin  string // first on PATH, which has no agent CLI but those installed here
	Env  map[string]string
}

// NewSandbox returns a sandbox that lasts as long as the test.
func NewSandbox(t testing.TB) *Sandbox {
	t.Helper()
	dir, err := os.MkdirTemp("", "belay") //nolint:usetesting // t.TempDir is too long for a socket's path
	require.NoError(t, err)
	return sandboxIn(t, dir)
}

// sandboxIn makes a sandbox of a directory, which is removed when the test ends.
func sandboxIn(t testing.TB, dir string) *Sandbox {
	t.Helper()
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)

	s := &Sandbox{Dir: dir}
	s.Home, s.Work, s.Bin = s.Mkdir(t, "home"), s.Mkdir(t, "work"), s.Mkdir(t, "bin")
	s.Env = map[string]string{
		"HOME":   s.Home,
		"TMPDIR": s.Mkdir(t, "tmp"),
		"PATH":   s.Bin + ":" + s.systemPath(t),
		"LANG":   "C.UTF-8",
	}
	return s
}

// Mkdir makes a directory below Dir, and returns its path.
func (s *Sandbox) Mkdir(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(s.Dir, name)
	require.NoError(t, os.MkdirAll(path, 0o700))
	return path
}

// install puts one of the project's tools on PATH, and returns its path there.
func (s *Sandbox) install(t testing.TB, name string) string {
	t.Helper()
	link := filepath.Join(s.Bin, name)
	if _, err := os.Lstat(link); err != nil {
		require.NoError(t, os.Symlink(Tool(t, name), link))
	}
	return link
}

// Intercept has a shell script run before one of the system's programs, with the same arguments. It returns the script's path.
func (s *Sandbox) Intercept(t testing.TB, program, script string) string {
	t.Helper()
	genuine, err := exec.LookPath(program)
	require.NoError(t, err)
	path := filepath.Join(s.Bin, program)
	WriteScript(t, path, script+"\nexec "+genuine+` "$@"`)
	return path
}

// UseClaude installs Claude Code, logged in to the mock model at url, and returns its path.
func (s *Sandbox) UseClaude(t testing.TB, url string) string {
	t.Helper()
	s.logInClaude(url)
	return s.install(t, "claude")
}

// UseOlderClaude is UseClaude for the oldest version that is tested.
func (s *Sandbox) UseOlderClaude(t testing.TB, url string) string {
	t.Helper()
	s.logInClaude(url)
	link := filepath.Join(s.Bin, "claude")
	require.NoError(t, os.Symlink(Tool(t, "claude-older"), link))
	return link
}

// proxyThrough sends whatever a CLI would fetch from a real service to the mock model at url, which refuses it.
func (s *Sandbox) proxyThrough(url string) {
	s.Env["HTTPS_PROXY"] = url
	s.Env["NO_PROXY"] = "127.0.0.1,localhost" // some CLIs use that proxy for plain HTTP too
}

func (s *Sandbox) logInClaude(url string) {
	s.proxyThrough(url)
	s.Env["ANTHROPIC_BASE_URL"] = url
	s.Env["ANTHROPIC_API_KEY"] = "made-up"
	s.Env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
}

// Environ returns Env in the form that os/exec takes.
func (s *Sandbox) Environ() []string {
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		environ = append(environ, name+"="+s.Env[name])
	}
	return environ
}

// Exec returns a program to run in the sandbox, which is killed if it outlasts the test.
func (s *Sandbox) Exec(t testing.TB, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir, cmd.Env = s.Work, s.Environ()
	return cmd
}

// systemPath returns where the ordinary commands are. Where an agent CLI is
// among them, it returns a directory of links to all the others.
func (s *Sandbox) systemPath(t testing.TB) string {
	t.Helper()
	dirs := []string{"/usr/bin", "/bin"}
	isAgent := func(path string) bool {
		return slices.Contains([]string{"claude", "codex", "pi", "gemini", "opencode"}, filepath.Base(path))
	}
	var commands []string
	for _, dir := range dirs {
		found, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		commands = append(commands, found...)
	}
	if !slices.ContainsFunc(commands, isAgent) {
		return strings.Join(dirs, ":")
	}
	links := s.Mkdir(t, "system")
	for _, command := range slices.DeleteFunc(commands, isAgent) {
		_ = os.Symlink(command, filepath.Join(links, filepath.Base(command))) // the first of a name wins
	}
	return links
}
