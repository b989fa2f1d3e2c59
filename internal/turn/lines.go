package turn

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	// The most that one turn stores of stderr, and again of raw lines.
	maxLooseLines = 2000
	maxLooseBytes = 4 << 20
	// stderrTail is how much of stderr explains a crash.
	stderrTail = 2 << 10
)

// budget is how much of one kind of loose output a turn has had.
type budget struct {
	Lines int `json:"lines"`
	Bytes int `json:"bytes"`
}

func (b budget) exceeded() bool { return b.Lines > maxLooseLines || b.Bytes > maxLooseBytes }

// line gives one line to the driver, and keeps it as it came if the driver has no use for it.
func (p *Pump) line(line proc.Line) {
	if line.Dropped > 0 {
		p.keep(line.Stderr, event.TypeNotice, fmt.Sprintf("A line of %d bytes was too long to read, and was dropped.", line.Dropped))
	}
	if line.Stderr {
		line.Text = p.launch.Sanitise(line.Text)
	}
	understood := p.protocol.Line(p.sink(), line)
	p.sendReplies()
	if p.state.Rejected {
		return
	}
	kind := event.TypeRaw
	if line.Stderr {
		kind = event.TypeStderr
		p.noteStderr(line.Text)
	}
	if !understood && line.Dropped == 0 {
		p.keep(line.Stderr, kind, line.Text)
	}
}

// keep stores loose output until its budget for the turn is spent, and says so once.
func (p *Pump) keep(stderr bool, kind event.Type, text string) {
	spent, name := &p.state.RawCap, "unrecognised output"
	if stderr {
		spent, name = &p.state.StderrCap, "stderr"
	}
	if spent.exceeded() {
		return
	}
	spent.Lines++
	spent.Bytes += len(text)
	if spent.exceeded() {
		kind, text = event.TypeNotice, fmt.Sprintf("The rest of this turn's %s is not stored: the limit is %d lines or %d MiB.",
			name, maxLooseLines, maxLooseBytes>>20)
	}
	p.log(event.Event{Type: kind, Text: event.TextOf(text)})
}

// noteStderr keeps the last whole lines of stderr.
func (p *Pump) noteStderr(text string) {
	text = strings.TrimSpace(text)
	if text == "" {
		return
	}
	tail := p.state.Stderr + "\n" + event.Clip(text, stderrTail-1)
	for len(tail) > stderrTail {
		tail = tail[1+strings.IndexByte(tail[1:], '\n'):]
	}
	p.state.Stderr = tail
}
