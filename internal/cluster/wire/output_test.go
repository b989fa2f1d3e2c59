package wire

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc"
)

func TestLinesComeBackAsTheyWere(t *testing.T) {
	for _, size := range []int{0, 1, maxPart - 9, maxPart - 8, maxPart - 7, 3 * maxPart} {
		want := []proc.Line{{Text: strings.Repeat("x", size)}, {Text: "\xff\n", Stderr: true, Dropped: 70}, {}}
		var decoder Decoder
		var got []proc.Line
		for _, message := range Messages(want) {
			require.Nil(t, got, "lines come only with their last part")
			require.LessOrEqual(t, len(message), maxPart+1)
			var err error
			got, _, err = decoder.Decode(message)
			require.NoError(t, err)
		}
		require.Equal(t, want, got)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(Messages([]proc.Line{{Text: "one"}, {Text: "two", Dropped: 9}})[0])
	f.Add(Ending{PID: 1}.Message())
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01, 0})
	f.Fuzz(func(t *testing.T, message []byte) {
		lines, _, _ := new(Decoder).Decode(message)
		size := 0
		for _, line := range lines {
			size += len(line.Text) + 1
		}
		require.LessOrEqual(t, size, len(message))
	})
}
