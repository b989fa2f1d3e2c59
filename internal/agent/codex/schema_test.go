package codex

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
)

func TestStrictCopy(t *testing.T) {
	copied := strictCopy([]byte(`{"$schema":"x","type":"object","required":["z"],"properties":{
		"z":{"type":"array","uniqueItems":true,"items":{"$ref":"#/$defs/leaf","description":"d"}},
		"a":{"oneOf":[{"enum":["x"]},{"type":"string","format":"uri"}]}},
		"$defs":{"leaf":{"type":"object","properties":{"n":{"type":"integer","minimum":1}},"required":["n"]}}}`))
	assert.JSONEq(t, `{"type":"object","required":["z","a"],"additionalProperties":false,"properties":{
		"z":{"type":"array","items":{"$ref":"#/$defs/leaf"}},
		"a":{"anyOf":[{"anyOf":[{"type":"string","enum":["x"]},{"type":"string"}]},{"type":"null"}]}},
		"$defs":{"leaf":{"type":"object","properties":{"n":{"type":"integer","minimum":1}},"required":["n"],"additionalProperties":false}}}`, string(copied))
	assert.Regexp(t, `"z":.*"a":`, string(copied), "the model answers in the order given")

	for _, property := range []string{
		`{}`, `true`, `{"type":"object"}`, `{"type":"array"}`, `{"allOf":[{"type":"string"}]}`, `{"$ref":"#/properties/b"}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":{"type":"string"}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`,
	} {
		assert.Nil(t, strictCopy([]byte(`{"type":"object","properties":{"a":`+property+`}}`)), property)
	}
}

func TestOnlyTheNullsThatStrictModeAddedAreDropped(t *testing.T) {
	schema := []byte(`{"type":"object","required":["must"],"properties":{
		"must":{"type":"string","minLength":2},"may":{"type":"string"},"nullable":{"type":["string","null"]},
		"more":{"type":"array","items":{"anyOf":[{"type":"string"},{"$ref":"#"}]}}}}`)
	result := structured(`{"must":"ab","may":null,"nullable":null,"more":["x",{"must":"cd","may":null,"more":null}]}`, schema)
	require.Nil(t, result.Error)
	assert.Equal(t, `{"must":"ab","nullable":null,"more":["x",{"must":"cd"}]}`, string(result.Output))

	for _, answer := range []string{`{"must":null}`, `{"must":"a"}`, `{"must":"ab"} and more`} {
		assert.Equal(t, event.StatusError, structured(answer, schema).Status, answer)
	}
	assert.JSONEq(t, `[1]`, string(structured("```json\n[1]\n```", []byte(`{"type":"array"}`)).Output))

	looping := []byte(`{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"}]}}}`)
	assert.JSONEq(t, `{}`, string(structured(`{"a":null}`, looping).Output))
}
