package jsonscan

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
	var picked string
	s := New(line)
	readWhole := s.Object(func(string) bool { return s.Array(func() bool { return s.Raw(&picked) }) }) && s.AtEnd()
	if Valid(line) != want || readWhole != want {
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
	assert.True(t, Valid(nested(maxDepth)))
	assert.False(t, Valid(nested(maxDepth+1)))
}

func FuzzScanner(f *testing.F) {
	f.Add(everyKindOfValue)
	f.Fuzz(func(t *testing.T, line string) {
		if len(line) <= maxDepth {
			assertJudgedLikeTheStandardLibrary(t, line)
		}
	})
}
