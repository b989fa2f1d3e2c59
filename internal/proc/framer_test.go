package proc

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzFramer checks that lines do not depend on how the stream was cut into reads.
func FuzzFramer(f *testing.F) {
	f.Add([]byte("a\nbb\r\n\n\xff\xfe\nno newline"), uint8(3), uint8(200))
	f.Add([]byte("short\nmuch longer than the limit\nexact\nlonger at the end"), uint8(1), uint8(4))
	f.Add([]byte("longer than the limit\nok\n"), uint8(255), uint8(4))
	f.Fuzz(func(t *testing.T, stream []byte, readSize, smallLimit uint8) {
		limit := int(smallLimit) + 1
		var want, got []Line
		for text := range strings.Lines(string(stream)) {
			if text = strings.TrimSuffix(text, "\n"); len(text) > limit {
				want = append(want, Line{Text: text[:limit], Dropped: int64(len(text))})
			} else {
				want = append(want, Line{Text: strings.TrimSuffix(text, "\r")})
			}
		}
		frames := framer{limit: limit}
		for chunk := range slices.Chunk(bytes.Clone(stream), int(readSize)+1) {
			got = append(got, frames.feed(chunk)...)
			clear(chunk)
			require.LessOrEqual(t, frames.unfinished.Len(), limit)
		}
		require.Equal(t, want, append(got, frames.flush()...))
	})
}

func TestFramerLetsGoOfAnEndlessLine(t *testing.T) {
	t.Parallel()
	frames, chunk := framer{limit: 1 << 20}, make([]byte, readSize)
	for range 100 {
		require.Empty(t, frames.feed(chunk))
	}
	require.LessOrEqual(t, frames.unfinished.Cap(), 2*droppedHead)
	require.EqualValues(t, 100*readSize, frames.feed([]byte("\n"))[0].Dropped)
	require.Zero(t, frames.unfinished.Cap())
}

func BenchmarkPipeToLines(b *testing.B) {
	p := start(b, newHost(b, b.TempDir()), Spec{Command: Command{Path: "yes", Args: []string{strings.Repeat("x", 499)}}})
	b.SetBytes(500)
	b.ResetTimer()
	for lines := 0; lines < b.N; {
		lines += len((<-p.Output()).Lines)
	}
}
