package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/belay/belay/internal/batches"
)

const (
	barWidth = 20
	// logEvery paces the progress that goes to a file, where each update is a line.
	logEvery = 10 * time.Second
)

// progress draws a batch's progress on stderr.
type progress struct {
	terminal bool
	shown    string
	shownAt  time.Time

	// The pace is measured while the batch runs and this program watches.
	finishedBefore int
	worked         time.Duration
	lastSeen       time.Time
}

func newProgress(b batches.Batch) *progress {
	return &progress{terminal: isTerminal(os.Stderr), finishedBefore: finished(b), lastSeen: time.Now()}
}

func finished(b batches.Batch) int { return b.Total - b.Counts.Queued - b.Counts.Running }

func (p *progress) show(b batches.Batch) {
	if b.Counts.Running > 0 || b.State == batches.BatchRunning {
		p.worked += time.Since(p.lastSeen)
	}
	p.lastSeen = time.Now()
	if line := p.describe(b); line != p.shown && (p.terminal || time.Since(p.shownAt) > logEvery) {
		p.draw(line)
	}
}

func (p *progress) finish(b batches.Batch) {
	if line := p.describe(b); line != p.shown {
		p.draw(line)
	}
	if p.terminal {
		fmt.Fprintln(os.Stderr)
	}
}

func (p *progress) draw(line string) {
	p.shown, p.shownAt = line, time.Now()
	if !p.terminal {
		fmt.Fprintln(os.Stderr, line)
		return
	}
	// A line that wraps cannot be drawn over.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 && len([]rune(line)) >= width {
		line = string([]rune(line)[:width-1])
	}
	fmt.Fprintf(os.Stderr, "\r%s\x1b[K", line)
}

func (p *progress) describe(b batches.Batch) string {
	done := finished(b)
	filled := barWidth * done / max(b.Total, 1)
	parts := []string{fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), done, b.Total)}
	if failed := done - b.Counts.OK; failed > 0 {
		parts = append(parts, fmt.Sprintf("%d not ok", failed))
	}
	if b.Usage.CostUSD != nil {
		parts = append(parts, dollars(b.Usage))
	}
	if seen := done - p.finishedBefore; seen > 0 && b.State == batches.BatchRunning {
		left := p.worked / time.Duration(seen) * time.Duration(b.Total-done)
		parts = append(parts, "ETA "+left.Round(time.Second).String())
	}
	if b.Reason != nil && (b.State == batches.BatchPaused || b.Counts.Running == 0) {
		if b.Reason.Until != nil {
			parts = append(parts, "waits until "+b.Reason.Until.Local().Format(time.Stamp))
		}
		parts = append(parts, oneLine(b.Reason.Message, 200))
	}
	return strings.Join(parts, "  ")
}
