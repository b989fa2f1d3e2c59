package grading

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/proc"
)

const (
	// Of a check's output, this much is kept from each end.
	maxHead = 4 << 10
	maxTail = 12 << 10
	maxLine = 1 << 20 // what is held in memory of one line
	// A command that prints more than either is killed.
	maxPrinted = 1 << 30
	maxLines   = 10_000_000
)

// output is the two ends of what was printed.
type output struct {
	head, tail   []byte
	bytes, lines int64
}

func (o *output) add(line proc.Line) {
	o.write(line.Text)
	o.write("\n")
	o.bytes += max(int64(len(line.Text)), line.Dropped) + 1
	o.lines++
}

func (o *output) write(text string) {
	fits := min(len(text), maxHead-len(o.head))
	o.head = append(o.head, text[:fits]...)
	o.tail = append(o.tail, text[max(fits, len(text)-maxTail):]...)
	if len(o.tail) > 2*maxTail {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-maxTail:]...)
	}
}

func (o *output) isRunaway() bool { return o.bytes > maxPrinted || o.lines > maxLines }

func (o *output) String() string {
	tail := o.tail[max(0, len(o.tail)-maxTail):]
	var gap string
	if left := o.bytes - int64(len(o.head)+len(tail)); left > 0 {
		gap = fmt.Sprintf("\n[%d bytes are left out.]\n", left)
	}
	return strings.ToValidUTF8(string(o.head)+gap+string(tail), "\uFFFD")
}
