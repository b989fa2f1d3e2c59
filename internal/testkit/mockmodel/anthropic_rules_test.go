package mockmodel

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheAnthropicAPIRefusesWhatTheServiceDoes(t *testing.T) {
	call, result := []object{{"type": "tool_use", "id": "a"}}, []object{{"type": "tool_result", "tool_use_id": "a"}}
	png := func(mediaType string) []object {
		return []object{{"type": "image", "source": object{"media_type": mediaType, "data": "iVBORw0KGgo="}}}
	}
	s := Start(t)
	status, _ := ask(t, s, png("image/png"), call, result)
	assert.Equal(t, 200, status)
	for name, conversation := range map[string][]any{
		"a result without its call": {"hi", "hello", result},
		"a call without its result": {"hi", call, "hi"},
		"an image of another type":  {png("image/jpeg")},
		"too much text":             {strings.Repeat("x", ContextBytes+1)},
	} {
		status, _ = ask(t, s, conversation...)
		assert.Equal(t, 400, status, name)
	}
}
