package codex

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// Codex sends a schema in OpenAI's strict mode, where every object must forbid extra properties
// and require all of its own. So it is given a strict copy, in which an optional property may
// be null. The copy may say less than the original, against which the answer is checked.

var (
	// strictKeywords are those that a strict copy keeps as they are.
	strictKeywords = []string{
		"type", "title", "description", "enum", "const", "pattern", "minItems", "maxItems",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	}
	strictFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
	strictRef     = regexp.MustCompile(`^#(?:/(\$defs|definitions)/([\w.-]+))?$`)
)

// strictCopy returns nil for a schema that strict mode cannot express, such as that of a map or a list.
func strictCopy(schema json.RawMessage) json.RawMessage {
	root := gjson.ParseBytes(schema)
	if root.Get("type").Str != "object" || len(branches(root)) > 0 {
		return nil
	}
	return strict(root)
}

func strict(schema gjson.Result) json.RawMessage {
	keywords, copied := schema.Map(), object{}
	for _, keyword := range strictKeywords {
		if value := keywords[keyword]; value.Exists() {
			copied[keyword] = json.RawMessage(value.Raw)
		}
	}
	if format := keywords["format"].Str; slices.Contains(strictFormats, format) {
		copied["format"] = format
	}
	possible := true
	inner := func(schema gjson.Result) json.RawMessage {
		result := strict(schema)
		possible = possible && result != nil
		return result
	}
	for _, keyword := range []string{"$defs", "definitions"} {
		if keywords[keyword].IsObject() {
			copied[keyword] = mapObject(keywords[keyword], func(_ string, definition gjson.Result) json.RawMessage { return inner(definition) })
		}
	}

	switch ref := keywords["$ref"]; {
	case keywords["allOf"].Exists():
		return nil
	case ref.Exists():
		copied, possible = object{"$ref": ref.Str}, strictRef.MatchString(ref.Str)
	case len(branches(schema)) > 0:
		var anyOf []json.RawMessage
		for _, branch := range branches(schema) {
			anyOf = append(anyOf, inner(branch))
		}
		delete(copied, "type")
		copied["anyOf"], possible = anyOf, possible && !keywords["properties"].Exists()
	case hasType(schema, "object"):
		names := []string{}
		copied["properties"] = mapObject(keywords["properties"], func(name string, property gjson.Result) json.RawMessage {
			names = append(names, name)
			if requires(schema, name) {
				return inner(property)
			}
			return event.JSON(object{"anyOf": []any{inner(property), object{"type": "null"}}})
		})
		copied["required"], copied["additionalProperties"] = names, false
		possible = possible && isRecord(schema, names)
	case hasType(schema, "array"):
		copied["items"] = inner(keywords["items"])
		possible = possible && !keywords["prefixItems"].Exists()
	case keywords["type"].Exists():
	case allStrings(slices.Concat(keywords["enum"].Array(), keywords["const"].Array())):
		copied["type"] = "string"
	default:
		return nil
	}
	if !possible {
		return nil
	}
	return event.JSON(copied)
}

// isRecord reports whether an object's named properties are all that it is meant to have.
func isRecord(schema gjson.Result, names []string) bool {
	extra := schema.Get("additionalProperties")
	return (extra.Type == gjson.False || len(names) > 0 && len(extra.Map()) == 0) && !schema.Get("patternProperties").Exists() &&
		!slices.ContainsFunc(schema.Get("required").Array(), func(name gjson.Result) bool { return !slices.Contains(names, name.Str) })
}

func branches(schema gjson.Result) []gjson.Result {
	return slices.Concat(schema.Get("anyOf").Array(), schema.Get("oneOf").Array())
}

func hasType(schema gjson.Result, kind string) bool { return lists(schema.Get("type"), kind) }

func requires(schema gjson.Result, name string) bool { return lists(schema.Get("required"), name) }

func lists(values gjson.Result, text string) bool {
	return slices.ContainsFunc(values.Array(), func(value gjson.Result) bool { return value.Str == text })
}

func allStrings(values []gjson.Result) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(value gjson.Result) bool { return value.Type != gjson.String })
}

// mapObject changes an object's members, and drops those that become nil. It keeps
// their order, which is the order in which a model writes its answer.
func mapObject(source gjson.Result, change func(name string, value gjson.Result) json.RawMessage) json.RawMessage {
	var members []string
	source.ForEach(func(name, value gjson.Result) bool {
		if changed := change(name.Str, value); changed != nil {
			members = append(members, string(event.JSON(name.Str))+":"+string(changed))
		}
		return true
	})
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// schemaInstructions asks in words for an answer whose schema has no strict copy.
func schemaInstructions(schema json.RawMessage) string {
	return "Your final answer must be nothing but one JSON value that fits this JSON Schema:\n" + string(schema)
}
