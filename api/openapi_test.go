package api

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/placement"
)

func TestAForkHasASessionsLimitsAndItsOriginalsDefaults(t *testing.T) {
	data, err := OpenAPI()
	require.NoError(t, err)
	var document struct {
		Components struct {
			Schemas struct {
				NewFork, NewSession struct{ Properties map[string]map[string]any }
			}
		}
	}
	require.NoError(t, json.Unmarshal(data, &document))
	schemas := document.Components.Schemas
	for field := range reflect.TypeFor[placement.Choice]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fork, session := schemas.NewFork.Properties[name], schemas.NewSession.Properties[name]
		assert.Contains(t, fork["description"], "original", name)
		delete(fork, "description")
		delete(session, "description")
		assert.Equal(t, session, fork, name)
	}
}
