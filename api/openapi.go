package api

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"

	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
)

const schemaPrefix = "#/components/schemas/"

// OpenAPI returns the API's OpenAPI document.
func OpenAPI() ([]byte, error) { return documentBelow("") }

func documentBelow(basePath string) ([]byte, error) {
	document := register(chi.NewRouter(), Config{}).OpenAPI()
	document.Servers = []*huma.Server{{URL: basePath + prefix}}
	registry := document.Components.Schemas
	for name, schema := range registry.Map() {
		describeAsSent(schema, registry.TypeFromRef(schemaPrefix+name))
	}
	registry.Map()["Image"] = &huma.Schema{Ref: schemaPrefix + "NewAttachment"} // generated clients know it by this name
	return json.MarshalIndent(document, "", "  ")
}

func newDocument() *huma.OpenAPI {
	registry := huma.NewMapRegistry(schemaPrefix, schemaName)
	registry.RegisterTypeAlias(reflect.TypeFor[event.Text](), reflect.TypeFor[string]())
	registry.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[problem]())
	registry.RegisterTypeAlias(reflect.TypeFor[delegate.Setting](), reflect.TypeFor[delegationSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[engine.CapChange](), reflect.TypeFor[capSchema]())
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title: "Belay", Version: "1",
			Description: "A request with an unknown field is refused. A reply may gain fields in any version.",
		},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas:         registry,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
}

// delegationSchema describes a delegate.Setting.
type delegationSchema struct{}

func (delegationSchema) Schema(registry huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeBoolean}, registry.Schema(reflect.TypeFor[delegate.Limits](), true, "")}}
}

// capSchema describes an engine.CapChange.
type capSchema struct{}

func (capSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeNumber, Nullable: true, Minimum: new(0.0)}
}

// schemaName tells an agent's background task from a subagent's task.
func schemaName(t reflect.Type, hint string) string {
	if t == reflect.TypeFor[event.Task]() {
		return "BackgroundTask"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// describeAsSent corrects what huma assumes of a struct: here a list is never
// null, a pointer to a struct may be, and more fields may come.
func describeAsSent(schema *huma.Schema, t reflect.Type) {
	schema.AdditionalProperties = nil
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch property := schema.Properties[name]; {
		case property == nil:
		case property.Type == huma.TypeArray:
			property.Nullable = false
		case property.Ref != "" && field.Type.Kind() == reflect.Pointer && options == "":
			schema.Properties[name] = &huma.Schema{
				Description: property.Description,
				OneOf:       []*huma.Schema{{Ref: property.Ref}, {Type: "null"}},
			}
		}
	}
}

func schemaOf[T any](s *server) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func content(description, mediaType string, schema *huma.Schema) *huma.Response {
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}
}

// alsoReplies documents a second status of a route, with a JSON body.
func alsoReplies[Body any](s *server, status, description string) map[string]*huma.Response {
	return map[string]*huma.Response{status: content(description, jsonType, schemaOf[Body](s))}
}

// pageOrStream documents a route that replies with a Page, or with lines of NDJSON.
func pageOrStream[Page, Line any](s *server) map[string]*huma.Response {
	response := content("A page or, with follow, a stream", jsonType, schemaOf[Page](s))
	response.Content[ndjsonType] = &huma.MediaType{Schema: schemaOf[Line](s)}
	return map[string]*huma.Response{"200": response}
}
