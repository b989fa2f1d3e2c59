package claude

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const everyKindOfValue = `{"type":"assistant", "message":{"content":[{"type":"text","text":"a long enough \"é\" \u00e9\n"},7],` +
	`"usage":{"n":[-0.5e+10,0,12E3,true,false,null,{},[]]}}}`

func assertJudgedLikeTheStandardLibrary(t *testing.T, line string) {
	want := json.Valid([]byte(line))
	_, readWhole := readReply(line)
	if isJSON(line) != want || readWhole != want {
		t.Errorf("%q: valid is %t", line, want)
	}
}

func TestEveryCutAndEveryChangedByteIsJudgedLikeTheStandardLibrary(t *testing.T) {
	for i := range len(everyKindOfValue) {
		before, after := everyKindOfValue[:i], everyKindOfValue[i+1:]
		assertJudgedLikeTheStandardLibrary(t, before)
		assertJudgedLikeTheStandardLibrary(t, before+after)
		for c := range 256 {
			assertJudgedLikeTheStandardLibrary(t, before+string([]byte{byte(c)})+after)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "0" + strings.Repeat("]", depth) }
	assert.True(t, isJSON(nested(maxDepth)))
	assert.False(t, isJSON(nested(maxDepth+1)))
}

func FuzzScanner(f *testing.F) {
	f.Add(everyKindOfValue)
	f.Fuzz(func(t *testing.T, line string) {
		if len(line) <= maxDepth {
			assertJudgedLikeTheStandardLibrary(t, line)
		}
	})
}
