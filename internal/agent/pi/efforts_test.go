package pi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestEachModelHasItsOwnEfforts(t *testing.T) {
	for model, want := range map[string][]string{
		`{"reasoning":false}`: {"off"},
		`{"reasoning":true}`:  {"off", "minimal", "low", "medium", "high"},
		`{"reasoning":true,"thinkingLevelMap":{"off":null,"minimal":null,"xhigh":"xhigh"}}`: {"low", "medium", "high", "xhigh"},
	} {
		assert.Equal(t, want, EffortsOf(gjson.Parse(model)), model)
	}
}
