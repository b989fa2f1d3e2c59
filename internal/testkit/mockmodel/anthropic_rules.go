package mockmodel

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// checkAnthropic applies the rules of the Messages API.
func checkAnthropic(w http.ResponseWriter, request Request) (refused bool) {
	status, fault := http.StatusBadRequest, anthropicContentFault(gjson.GetBytes(request.Body, "messages").Array())
	switch key := request.Header.Get("X-Api-Key"); {
	case key == WrongKey:
		status, fault = http.StatusUnauthorized, "invalid x-api-key"
	case key == UnpaidKey:
		fault = "Your credit balance is too low to access the Anthropic API."
	case request.textBytes() > ContextBytes:
		fault = fmt.Sprintf("prompt is too long: %d tokens > %d maximum", request.textBytes()/4, ContextBytes/4)
	case fault == "":
		return false
	}
	writeAnthropicError(w, status, fault)
	return true
}

// anthropicContentFault wants every call answered once before the assistant's next turn, and every image and PDF of its stated type.
func anthropicContentFault(messages []gjson.Result) string {
	const unanswered = "`tool_use` ids were found without `tool_result` blocks immediately after: %s"
	var calls []string
	var previous string
	for _, message := range messages {
		role := message.Get("role").Str
		if role == "assistant" && previous != role && len(calls) > 0 {
			return fmt.Sprintf(unanswered, calls[0])
		}
		previous = role
		for _, block := range message.Get("content").Array() {
			switch block.Get("type").Str {
			case "tool_use":
				calls = append(calls, block.Get("id").Str)
			case "tool_result":
				i := slices.Index(calls, block.Get("tool_use_id").Str)
				if i < 0 {
					return "unexpected `tool_use_id` found in `tool_result` blocks: " + block.Get("tool_use_id").Str
				}
				calls = slices.Delete(calls, i, i+1)
			}
			if fault := anthropicMediaFault(block); fault != "" {
				return fault
			}
		}
	}
	if len(calls) > 0 {
		return fmt.Sprintf(unanswered, calls[0])
	}
	return ""
}

// anthropicMediaFault looks at a block, and at those that a tool's result holds.
func anthropicMediaFault(block gjson.Result) string {
	for _, each := range append(block.Get("content").Array(), block) {
		mediaType := each.Get("source.media_type").Str
		if each.Get("type").Str == "image" && !isImage(mediaType, each.Get("source.data").Str) {
			return "Image does not match the provided media type " + mediaType
		}
		if each.Get("type").Str == "document" && mediaType == "application/pdf" && !isPDF(each.Get("source.data").Str) {
			return "messages.0.content.0.pdf.source.base64.data: The PDF specified was not valid."
		}
	}
	return ""
}
