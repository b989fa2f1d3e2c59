package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/testkit"
)

// openTerminal returns the two ends of a new terminal.
func openTerminal(t *testing.T) (screen, device *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { screen.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	return screen, device
}

func TestOnATerminalProgressIsDrawnOverItselfAndTheSummaryFollows(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	testkit.WriteFile(t, filepath.Join(s.Work, "tasks.txt"), "say one\nsay two\n")
	screen, device := openTerminal(t)
	command := s.Command("batch", "tasks.txt", "--standalone", "-a", "demo", "--check", "grep -q one", "-o", "results.jsonl")
	command.Stderr = device
	require.NoError(t, command.Run())
	require.NoError(t, device.Close())
	shown, _ := io.ReadAll(screen) // which ends in an error once the other end is closed
	assert.Regexp(t, `(\r\[[#-]{20}\] [01]/2[^\r\n]*\x1b\[K)+\r\[#{20}\] 2/2[^\r\n]*\x1b\[K\r\nARM .*\ndefault +1 of 2 `, string(shown))
}
