package codex

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// maxShapes bounds the schemas that are tried for one value, as references may form a loop.
const maxShapes = 256

var fenced = regexp.MustCompile("(?s)^\\s*```\\w*\n(.*)```\\s*$")

// structured checks an answer against its schema, which not every provider enforces.
func structured(answer string, schema json.RawMessage) event.Result {
	answer = fenced.ReplaceAllString(answer, "$1")
	if root := gjson.ParseBytes(schema); strictCopy(schema) != nil && json.Valid([]byte(answer)) {
		answer = string(withoutNulls(gjson.Parse(answer), root, root))
	}
	if err := validate(answer, schema); err != nil {
		return event.Failed(event.CodeModelError, "The answer does not fit json_schema: %s", event.Clip(err.Error(), 500))
	}
	return event.Result{Status: event.StatusOK, Text: answer, Output: event.JSON(json.RawMessage(answer))}
}

func validate(answer string, schemaJSON json.RawMessage) error {
	var value any
	err := json.Unmarshal([]byte(answer), &value)
	if schema := new(jsonschema.Schema); err == nil && json.Unmarshal(schemaJSON, schema) == nil {
		schema.Schema = "" // the validator refuses a draft that it does not know
		if resolved, unusable := schema.Resolve(nil); unusable == nil {
			return resolved.Validate(value)
		}
	}
	return err
}

// withoutNulls takes out the nulls that only the strict copy of a schema allows.
func withoutNulls(value, schema, root gjson.Result) json.RawMessage {
	for _, shape := range shapes(schema, root) {
		switch properties := shape.Get("properties").Map(); {
		case value.IsArray() && hasType(shape, "array"):
			items := []json.RawMessage{}
			for _, item := range value.Array() {
				items = append(items, withoutNulls(item, shape.Get("items"), root))
			}
			return event.JSON(items)
		case value.IsObject() && fits(value, properties):
			return mapObject(value, func(name string, member gjson.Result) json.RawMessage {
				if member.Type == gjson.Null && !requires(shape, name) && !nullable(properties[name], root) {
					return nil
				}
				return withoutNulls(member, properties[name], root)
			})
		}
	}
	return json.RawMessage(value.Raw)
}

// fits tells the objects of a union apart, by their properties' names and constants.
func fits(value gjson.Result, properties map[string]gjson.Result) bool {
	for name, member := range value.Map() {
		property, known := properties[name]
		if constant := property.Get("const"); !known || constant.Exists() && member.Type != gjson.Null && constant.String() != member.String() {
			return false
		}
	}
	return true
}

func nullable(schema, root gjson.Result) bool {
	return slices.ContainsFunc(shapes(schema, root), func(shape gjson.Result) bool { return hasType(shape, "null") })
}

// shapes returns a schema, and all that its references and unions lead to.
func shapes(schema, root gjson.Result) []gjson.Result {
	found := []gjson.Result{schema}
	for i := 0; i < len(found) && i < maxShapes; i++ { // the list grows
		found = append(found, branches(found[i])...)
		switch ref := strictRef.FindStringSubmatch(found[i].Get("$ref").Str); {
		case ref == nil:
		case ref[1] == "":
			found = append(found, root)
		default:
			found = append(found, root.Get(ref[1]).Map()[ref[2]])
		}
	}
	return slices.DeleteFunc(found, func(shape gjson.Result) bool { return !shape.Get("type").Exists() })
}
