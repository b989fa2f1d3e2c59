package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/event"
)

func TestInertTextCannotSteerATerminal(t *testing.T) {
	hostile := "a\x1b]52;c;x\a\u009b2J\rb\u202e\x7f\tcafé\r\n"
	require.Equal(t, `a\u001b]52;c;x\u0007\u009b2J\u000db\u202e\u007f`+"\tcafé\n", inert(hostile))
	require.JSONEq(t, string(event.JSON(hostile)), inert(string(event.JSON(hostile))))
}

func TestProgressCountsOnlyThePaceThatItSaw(t *testing.T) {
	b := batches.Batch{State: batches.BatchRunning, Total: 100, Counts: batches.Counts{Queued: 60, OK: 40}}
	p := newProgress(b)
	require.Equal(t, "[########------------] 40/100", p.describe(b))
	b.Counts, b.Usage.CostUSD, p.worked = batches.Counts{Queued: 46, Running: 4, OK: 48, Timeout: 2}, new(1.5), 20*time.Second
	require.Equal(t, "[##########----------] 50/100  2 not ok  $1.50  ETA 1m40s", p.describe(b))
}

func TestACutDownloadLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup.db")
	_, err := save(path, strings.NewReader("old"))
	require.NoError(t, err)
	_, err = save(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("cut"))))
	require.Error(t, err)
	kept, _ := os.ReadFile(path)
	require.Equal(t, "old", string(kept))
	files, _ := os.ReadDir(dir)
	require.Len(t, files, 1)
}
