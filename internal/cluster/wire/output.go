package wire

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/proc"
)

// A process's output is a JetStream stream of its own, and a cursor is a
// sequence number there. The last byte of each message says what the rest is.
const (
	kindLines byte = iota // lines, or the last part of them
	kindPart              // an earlier part of lines that are too long for one message
	kindExit              // an Ending

	maxPart = 512 << 10

	flagStderr  = 1
	flagDropped = 2
	flagBits    = 2
)

var errGarbled = errors.New("the worker's output is garbled")

// Stream returns the name, which is also the subject, of a process's output.
func Stream(id string) string { return streamPrefix + id }

// ProcessOf undoes Stream.
func ProcessOf(stream string) string { return strings.TrimPrefix(stream, streamPrefix) }

const streamPrefix = "output-"

// Storing a message costs several times as much as sending it. So a worker may send a
// small one direct, and keep it in memory until it is acknowledged. It puts it in the stream,
// under the same number, only if the server may have missed it or a later one has to go there.
// The server takes each number from whichever brings it first.

// MaxDirect is the most messages of one process that are sent direct, and not yet acknowledged.
const MaxDirect = 128

// DirectSubject returns where a process's messages go that are sent direct.
func DirectSubject(id string) string { return "direct." + id }

// Numbered is a message, and its sequence number in the stream.
type Numbered struct {
	Seq     uint64
	Message []byte
}

// Encode returns the message as it is sent direct.
func (n Numbered) Encode() []byte {
	return append(binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64+len(n.Message)), n.Seq), n.Message...)
}

// ParseNumbered undoes Encode.
func ParseNumbered(data []byte) (Numbered, error) {
	seq, size := binary.Uvarint(data)
	if size <= 0 {
		return Numbered{}, errGarbled
	}
	return Numbered{Seq: seq, Message: data[size:]}, nil
}

// Ending is the last message of a process's output.
type Ending struct {
	PID  int
	Exit proc.Exit
}

// Message returns an ending as a message.
func (e Ending) Message() []byte { return append(encode(e), kindExit) }

// IsEnding reports whether a message is an Ending.
func IsEnding(message []byte) bool { return len(message) > 0 && message[len(message)-1] == kindExit }

// Messages returns lines as one message, or as several if they are long.
func Messages(lines []proc.Line) [][]byte {
	size := 1
	for _, line := range lines {
		size += len(line.Text) + 4
	}
	data := make([]byte, 0, size)
	for _, line := range lines {
		head := uint64(len(line.Text)) << flagBits
		if line.Stderr {
			head |= flagStderr
		}
		if line.Dropped > 0 {
			data = binary.AppendUvarint(binary.AppendUvarint(data, head|flagDropped), uint64(line.Dropped))
		} else {
			data = binary.AppendUvarint(data, head)
		}
		data = append(data, line.Text...)
	}
	var messages [][]byte
	for ; len(data) > maxPart; data = data[maxPart:] {
		messages = append(messages, slices.Concat(data[:maxPart], []byte{kindPart}))
	}
	return append(messages, append(data, kindLines))
}

// Decoder turns a stream's messages back into output.
type Decoder struct{ parts []byte }

// Decode returns lines, or an ending, or neither while it waits for the rest of some lines.
func (d *Decoder) Decode(message []byte) ([]proc.Line, *Ending, error) {
	if len(message) == 0 || len(d.parts) > proc.MaxLine+2*maxPart {
		return nil, nil, errGarbled
	}
	data, kind := message[:len(message)-1], message[len(message)-1]
	if kind == kindExit {
		ending := new(Ending)
		return nil, ending, decode(data, ending)
	}
	if kind == kindPart || d.parts != nil {
		d.parts = append(d.parts, data...)
		if kind == kindPart {
			return nil, nil, nil
		}
		data, d.parts = d.parts, nil
	}
	lines, err := decodeLines(data)
	return lines, nil, err
}

func decodeLines(data []byte) ([]proc.Line, error) {
	var lines []proc.Line
	text := string(data) // one allocation for all
	for at := 0; at < len(data); {
		head, n := binary.Uvarint(data[at:])
		var dropped uint64
		if n > 0 && head&flagDropped != 0 {
			at += n
			dropped, n = binary.Uvarint(data[at:])
		}
		if n <= 0 || head>>flagBits > uint64(len(data)-at-n) {
			return nil, errGarbled
		}
		start := at + n
		at = start + int(head>>flagBits)
		lines = append(lines, proc.Line{Text: text[start:at], Stderr: head&flagStderr != 0, Dropped: int64(dropped)})
	}
	return lines, nil
}
