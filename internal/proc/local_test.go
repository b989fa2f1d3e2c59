package proc

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 60 * time.Second

func newHost(t testing.TB, dataDir string) *Local {
	t.Helper()
	host, err := NewLocal(LocalConfig{DataDir: dataDir})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	return host
}

func shell(script string) Command { return Command{Path: "sh", Args: []string{"-c", script}} }

func start(t testing.TB, host Host, spec Spec) Process {
	t.Helper()
	p, err := host.Start(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(p.Detach)
	return p
}

func next(t testing.TB, p Process) Output {
	t.Helper()
	select {
	case output := <-p.Output():
		return output
	case <-time.After(patience):
		require.FailNow(t, "no output")
		return Output{}
	}
}

func finish(t testing.TB, p Process) ([]Line, Exit) {
	t.Helper()
	var lines []Line
	for {
		output := next(t, p)
		lines = append(lines, output.Lines...)
		if output.Exit != nil {
			return lines, *output.Exit
		}
	}
}

func TestOutputAndExit(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{Command: shell(`printf 'a\r\n\nlast'; echo oops >&2; exit 3`)})
	lines, exit := finish(t, p)
	assert.ElementsMatch(t, []Line{{Text: "a"}, {}, {Text: "last"}, {Text: "oops", Stderr: true}}, lines)
	assert.Equal(t, Exit{Code: 3}, exit)

	p.Write(Input{Seq: 1, Data: []byte("late")})
	p.Terminate(time.Second)
	p.Kill()
	lingering, err := p.Lingering(t.Context())
	require.NoError(t, err)
	assert.False(t, lingering)
}

func TestRepeatedInputIsDropped(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{Command: Command{Path: "cat"}})
	p.Write(Input{Seq: 1, Data: []byte("one\n")})
	p.Write(Input{Seq: 1, Data: []byte("one\n")})
	p.Write(Input{Seq: 2, Data: []byte("two\n"), Close: true})
	lines, exit := finish(t, p)
	assert.Equal(t, []Line{{Text: "one"}, {Text: "two"}}, lines)
	assert.Equal(t, Exit{}, exit)
}

func TestWriteDoesNotWaitForADeafAgent(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{Command: shell("sleep 600")})
	for seq := range uint64(4) {
		p.Write(Input{Seq: seq + 1, Data: make([]byte, 1<<20)})
	}
	p.Kill()
	_, exit := finish(t, p)
	assert.Equal(t, Exit{Code: -1, Signal: "SIGKILL"}, exit)
}

func TestLongLinesAreFollowedByTheResult(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{Command: shell(
		`for n in 66560 1300000 70000000; do head -c $n /dev/zero; printf '\nresult\n'; done`)})
	lines, _ := finish(t, p)
	var sizes [][2]int64
	for _, line := range lines {
		sizes = append(sizes, [2]int64{int64(len(line.Text)), line.Dropped})
	}
	assert.Equal(t, [][2]int64{{66560, 0}, {6, 0}, {1300000, 0}, {6, 0}, {droppedHead, 70000000}, {6, 0}}, sizes)
}

func TestStderrFloodDoesNotHideTheResult(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{Command: shell(`yes noise >&2 & echo result; wait`)})
	for found := false; !found; {
		found = !next(t, p).Lines[0].Stderr
	}
	p.Kill()
	_, exit := finish(t, p)
	assert.Equal(t, "SIGKILL", exit.Signal)
}

func TestSlowReceiverLosesNothingAfterTheExit(t *testing.T) {
	t.Parallel()
	host := newHost(t, t.TempDir())
	p := start(t, host, Spec{Command: shell(`i=0; while [ $i -lt 5000 ]; do echo $i; i=$((i+1)); done`)})
	host.live.Wait()
	lines, _ := finish(t, p)
	require.Len(t, lines, 5000)
	assert.Equal(t, "4999", lines[4999].Text)
}

func TestEnvironment(t *testing.T) {
	t.Setenv("BELAY_TOKEN", "secret")
	t.Setenv("ENCLOSING", "1")
	t.Setenv("INHERITED", "caf\xe9")
	host, dir := newHost(t, t.TempDir()), t.TempDir()
	command := shell(`echo "$BELAY_TOKEN|$ENCLOSING|$INHERITED|$ADDED|$PWD"`)
	command.Dir, command.Unset, command.Env = dir, []string{"ENCLOSING"}, map[string]string{"ADDED": "a \"b\"\nc"}
	captured, err := host.Run(t.Context(), command)
	require.NoError(t, err)
	assert.Equal(t, "||caf\xe9|a \"b\"\nc|"+dir+"\n", string(captured.Stdout))

	token, err := host.Getenv(t.Context(), "BELAY_TOKEN")
	require.NoError(t, err)
	assert.Empty(t, token)
}

func TestFilesArePrivateAndLastAsLongAsTheProcess(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{
		Command: shell(`echo ` + FilesDir + `/config; exec cat`),
		Files:   map[string][]byte{"config": []byte("secret")},
	})
	path := next(t, p).Lines[0].Text
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "secret", string(data))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())

	p.Write(Input{Seq: 1, Close: true})
	finish(t, p)
	assert.NoDirExists(t, filepath.Dir(path))
}

func TestStartFailures(t *testing.T) {
	t.Parallel()
	host := newHost(t, t.TempDir())
	garbage := filepath.Join(t.TempDir(), "garbage")
	require.NoError(t, os.WriteFile(garbage, []byte{0, 1, 2}, 0o700))

	_, err := host.Start(t.Context(), Spec{Command: Command{Path: "no-such-agent"}})
	require.ErrorIs(t, err, ErrNoCommand)
	_, err = host.Start(t.Context(), Spec{Command: Command{Path: "sh", Dir: garbage}})
	require.ErrorIs(t, err, ErrNoDir)
	_, err = host.Start(t.Context(), Spec{Command: Command{Path: garbage}, Files: map[string][]byte{"a": nil}})
	require.ErrorContains(t, err, garbage)
	_, err = host.Start(t.Context(), Spec{Command: shell("true"), Files: map[string][]byte{"../a": nil}})
	require.ErrorContains(t, err, "not a file name")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = host.Start(cancelled, Spec{Command: shell("sleep 600")})
	require.ErrorIs(t, err, context.Canceled)

	left, err := os.ReadDir(host.stateRoot)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestRun(t *testing.T) {
	t.Parallel()
	host := newHost(t, t.TempDir())
	captured, err := host.Run(t.Context(), shell(`cat; printf out; printf err >&2; exit 2`))
	require.NoError(t, err)
	assert.Equal(t, Captured{Code: 2, Stdout: []byte("out"), Stderr: []byte("err")}, captured)

	captured, err = host.Run(t.Context(), Command{Path: "yes"})
	require.NoError(t, err)
	assert.True(t, captured.Truncated)
	assert.Len(t, captured.Stdout, MaxCaptured)

	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = host.Run(brief, shell("sleep 600"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestRemoveAllFollowsNoLinkAndNeedsNoLeaveToWrite(t *testing.T) {
	t.Parallel()
	host, ctx := newHost(t, t.TempDir()), t.Context()
	outside, doomed := t.TempDir(), t.TempDir()
	require.NoError(t, host.WriteAt(ctx, filepath.Join(outside, "kept"), 0, nil))
	require.NoError(t, host.WriteAt(ctx, filepath.Join(doomed, "cache", "locked", "file"), 0, nil))
	require.NoError(t, os.Symlink(outside, filepath.Join(doomed, "cache", "link")))
	require.NoError(t, os.Chmod(filepath.Join(doomed, "cache", "locked"), 0))
	require.NoError(t, os.Chmod(filepath.Join(doomed, "cache"), 0o500))

	for range 2 {
		require.NoError(t, host.RemoveAll(ctx, doomed))
	}
	assert.NoDirExists(t, doomed)
	assert.FileExists(t, filepath.Join(outside, "kept"))
}

func TestFileAccess(t *testing.T) {
	t.Parallel()
	host, ctx := newHost(t, t.TempDir()), t.Context()
	dir := filepath.Join(t.TempDir(), "a [b]*")
	path := filepath.Join(dir, "sub", "one.jsonl")
	require.NoError(t, host.WriteAt(ctx, path, 0, []byte("hello world")))
	require.NoError(t, host.WriteAt(ctx, path, 5, []byte("!")))

	data, err := host.ReadAt(ctx, path, 1, 1<<40)
	require.NoError(t, err)
	assert.Equal(t, "ello!", string(data))
	data, err = host.ReadAt(ctx, path, 99, 10)
	require.NoError(t, err)
	assert.Empty(t, data)

	found, err := host.Glob(ctx, dir, "*/*.jsonl")
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, path, found[0].Path)

	require.NoError(t, os.Symlink("sub", filepath.Join(dir, "link")))
	info, err := host.Stat(ctx, filepath.Join(dir, "link"))
	require.NoError(t, err)
	assert.True(t, info.IsDir && strings.HasSuffix(info.Path, "/sub"), info)
	_, err = host.Stat(ctx, filepath.Join(path, "below"))
	require.ErrorIs(t, err, fs.ErrNotExist)
}
