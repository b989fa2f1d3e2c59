package catalog_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/config"
)

// A later release attaches to running agents by their saved state, so no saved name may follow a Go name.
func TestEverySavedFieldHasATag(t *testing.T) {
	assert.Empty(t, untagged(reflect.TypeFor[agent.Launch](), map[reflect.Type]bool{}))
	for _, each := range newCatalog(t, config.Profile{Name: "acp", Command: "any"}).All() {
		for _, oneShot := range []bool{false, true} {
			_, protocol, err := each.Prepare(agent.Launch{Cwd: "/project", OneShot: oneShot})
			require.NoError(t, err)
			assert.Empty(t, untagged(reflect.TypeOf(protocol), map[reflect.Type]bool{}), each.Name)
		}
	}
}

// untagged returns the fields, at any depth of a type, that encoding/json would save under their Go names.
func untagged(saved reflect.Type, seen map[reflect.Type]bool) (fields []string) {
	if seen[saved] || saved.Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	seen[saved] = true
	switch saved.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return untagged(saved.Elem(), seen)
	case reflect.Struct:
	default:
		return nil
	}
	for field := range saved.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		if name == "" && !field.Anonymous {
			fields = append(fields, saved.String()+"."+field.Name)
		}
		fields = append(fields, untagged(field.Type, seen)...)
	}
	return fields
}
