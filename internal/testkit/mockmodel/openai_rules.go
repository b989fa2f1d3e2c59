package mockmodel

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// checkOpenAI applies the rules of the Responses API.
func checkOpenAI(w http.ResponseWriter, request Request) (refused bool) {
	refuse := func(status int, code, message string) bool {
		writeJSON(w, status, object{"error": object{"type": code, "code": code, "message": message}})
		return true
	}
	switch strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ") {
	case WrongKey:
		return refuse(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
	case UnpaidKey:
		return refuse(http.StatusTooManyRequests, "insufficient_quota", "You exceeded your current quota, please check your plan and billing details.")
	}
	body := gjson.ParseBytes(request.Body)
	if format := body.Get("text.format"); format.Get("strict").Bool() {
		if fault := strictRootFault(format.Get("schema")); fault != "" {
			return refuse(http.StatusBadRequest, "invalid_json_schema", "Invalid schema for response_format: "+fault)
		}
	}
	if fault := openAIInputFault(body.Get("input").Array()); fault != "" {
		return refuse(http.StatusBadRequest, "invalid_request_error", fault)
	}
	if request.textBytes() > ContextBytes {
		return refuse(http.StatusBadRequest, "context_length_exceeded", "Your input exceeds the context window of this model.")
	}
	return false
}

func openAIInputFault(items []gjson.Result) string {
	answered := map[string]bool{}
	for _, item := range items {
		kind, id := item.Get("type").Str, item.Get("call_id").Str
		switch _, called := answered[id]; {
		case id == "":
		case !strings.HasSuffix(kind, "_output"):
			answered[id] = false
		case !called:
			return "No tool call found for function call output with call_id " + id
		default:
			answered[id] = true
		}
		for _, url := range item.Get("[content,output].@flatten.#.image_url").Array() {
			mediaType, data, _ := strings.Cut(strings.TrimPrefix(url.Str, "data:"), ";base64,")
			if !isImage(mediaType, data) {
				return "The image data you provided does not represent a valid image."
			}
		}
	}
	for id, done := range answered {
		if !done {
			return "No tool output found for function call " + id
		}
	}
	return ""
}

func strictRootFault(schema gjson.Result) string {
	if schema.Get("type").Str != "object" || schema.Get("anyOf").Exists() {
		return "the root must be of type object"
	}
	return strictFault(schema)
}

// strictFault says what keeps a schema out of the subset that strict mode takes.
func strictFault(schema gjson.Result) string {
	keywords := schema.Map()
	for _, keyword := range []string{"allOf", "oneOf", "not", "if", "dependentRequired", "dependentSchemas", "patternProperties", "uniqueItems"} {
		if keywords[keyword].Exists() {
			return fmt.Sprintf("%q is not permitted", keyword)
		}
	}
	if !keywords["type"].Exists() && !keywords["anyOf"].Exists() && !keywords["$ref"].Exists() {
		return "a schema must have a type"
	}
	if strings.Contains(keywords["type"].Raw, "object") && keywords["additionalProperties"].Type != gjson.False {
		return "additionalProperties must be false"
	}
	inner := append(keywords["anyOf"].Array(), keywords["items"].Array()...)
	for name, property := range keywords["properties"].Map() {
		if !slices.ContainsFunc(keywords["required"].Array(), func(required gjson.Result) bool { return required.Str == name }) {
			return fmt.Sprintf("required must include %q", name)
		}
		inner = append(inner, property)
	}
	for _, each := range slices.Concat(inner, keywords["$defs"].Get("@values").Array(), keywords["definitions"].Get("@values").Array()) {
		if fault := strictFault(each); fault != "" {
			return fault
		}
	}
	return ""
}
