package failure

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
)

func TestCode(t *testing.T) {
	type report struct {
		status int
		words  string
	}
	for code, reports := range map[string][]report{
		event.CodeBudget: {
			{429, "You exceeded your current quota, please check your plan and billing details."},
			{0, `429 {"error":{"code":"insufficient_quota","message":"See the guide to rate limits."}}`},
			{0, "Quota exceeded. Check your plan and billing details."},
			{0, "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus."},
			{0, "Your workspace is out of credits. Add credits to continue."},
			{0, "You hit your spend cap set in your workspace."},
			{400, "Your credit balance is too low to access the Anthropic API."},
			{400, "You have reached your specified API usage limits."},
			{401, "OAuth authentication is currently not allowed for this organization."},
			{403, "Your organization has disabled Claude subscription access for Claude Code"},
			{0, "402 status code (no body)"},
		},
		event.CodeRateLimited: {
			{429, ""},
			{0, "unexpected status 429"},
			{0, "You’ve hit your usage limit. Visit the settings to purchase more credits"},
			{429, "You exceeded your current quota, please check your plan and billing details. Please retry in 21.5s."},
			{429, "Request too large for gpt-4o on tokens per min (TPM)"},
			{0, "This request would exceed the rate limit. Reduce the length of the messages."},
			{0, "Claude AI usage limit reached"},
		},
		event.CodePromptTooLong: {
			{400, "prompt is too long: 213462 tokens > 200000 maximum"},
			{400, "Your input exceeds the context window of this model."},
			{400, "This model's maximum context length is 128000 tokens."},
			{400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."},
			{0, "Codex ran out of room in the model's context window."},
			{0, "the request exceeds the available context size, try increasing it"},
			{413, ""},
		},
		event.CodeNotLoggedIn: {
			{401, ""},
			{403, "Forbidden"},
			{0, "API Error: 401 no"},
			{0, "Internal error: invalid x-api-key"},
			{400, "API key not valid. Please pass a valid API key."},
			{0, "Missing environment variable: `OPENAI_API_KEY`."},
		},
		event.CodeModelError: {
			{500, "Internal server error"},
			{529, "Overloaded"},
			{0, "400 messages.401.content: unexpected tool_use_id"},
			{0, "cannot reach http://127.0.0.1:429/v1"},
			{0, ""},
		},
	} {
		for _, r := range reports {
			assert.Equal(t, code, Code(r.status, r.words), "%d %s", r.status, r.words)
		}
	}
}
