package mockmodel

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOpenAIAndGeminiRefuseWhatTheServicesRefuse(t *testing.T) {
	const openAI, gemini = "/v1/responses", "/v1beta/models/m:streamGenerateContent"
	long := strings.Repeat("x", ContextBytes+1)
	schema := func(keywords string) string {
		return `{"text":{"format":{"strict":true,"schema":{"type":"object","properties":{"a":{"type":"string"}},` + keywords + `}}}}`
	}
	s := Start(t)
	for name, c := range map[string]struct{ path, body, good, bad string }{
		"an optional property": {openAI, schema(`"additionalProperties":false,"required":[?]`), `"a"`, ``},
		"extra properties":     {openAI, schema(`"required":["a"],"additionalProperties":?`), `false`, `true`},
		"OpenAI's image":       {openAI, `{"input":[{"content":[{"image_url":"data:image/?;base64,R0lGODlh"}]}]}`, `gif`, `png`},
		"OpenAI's result":      {openAI, `{"input":[{"type":"function_call","call_id":"a"},{"type":"function_call_output","call_id":"?"}]}`, `a`, `b`},
		"OpenAI's context":     {openAI, `{"input":[{"content":[{"text":"?"}]}]}`, `x`, long},
		"Gemini's image":       {gemini, `{"contents":[{"parts":[{"inlineData":{"mimeType":"image/?","data":"R0lGODlh"}}]}]}`, `gif`, `png`},
		"Gemini's result":      {gemini, `{"contents":[{"parts":[?]},{"parts":[{"functionResponse":{}}]}]}`, `{"functionCall":{}}`, ``},
		"Gemini's context":     {gemini, `{"contents":[{"parts":[{"text":"?"}]}]}`, `x`, long},
	} {
		for filling, status := range map[string]int{c.good: http.StatusOK, c.bad: http.StatusBadRequest} {
			response, err := http.Post(s.URL+c.path, "application/json", strings.NewReader(strings.Replace(c.body, "?", filling, 1)))
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, status, response.StatusCode, name)
		}
	}
}
