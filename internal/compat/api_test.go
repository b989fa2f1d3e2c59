package compat

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oasdiff/oasdiff/checker"
	"github.com/oasdiff/oasdiff/diff"
	"github.com/oasdiff/oasdiff/load"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/api"
)

func releases(t *testing.T) []string {
	folders, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	return folders
}

// breaks lists what would break a client that was written against the old document.
func breaks(t *testing.T, old, current []byte) (found []string) {
	parse := func(document []byte) *load.SpecInfo {
		spec, err := load.NewSpecInfoFromData(openapi3.NewLoader(), document, "openapi.json")
		require.NoError(t, err)
		return spec
	}
	changes, sources, err := diff.GetWithOperationsSourcesMap(diff.NewConfig(), parse(old), parse(current))
	require.NoError(t, err)
	for _, change := range checker.CheckBackwardCompatibilityUntilLevel(checker.NewConfig(checker.GetAllChecks()), changes, sources, checker.INFO) {
		// A reply may gain values, and may lose no field, not even an optional one.
		switch id := change.GetId(); {
		case id == checker.ResponsePropertyEnumValueAddedId:
		case change.IsBreaking() || id == checker.ResponseOptionalPropertyRemovedId:
			found = append(found, change.GetOperation()+" "+change.GetPath()+": "+change.GetUncolorizedText(checker.NewDefaultLocalizer()))
		}
	}
	return found
}

func TestNoReleasedClientBreaks(t *testing.T) {
	current, err := api.OpenAPI()
	require.NoError(t, err)
	for _, release := range releases(t) {
		old, err := os.ReadFile(filepath.Join(release, "openapi.json"))
		require.NoError(t, err)
		assert.Empty(t, breaks(t, old, current), release)
	}
}

func TestABreakingChangeIsNoticed(t *testing.T) {
	current, err := api.OpenAPI()
	require.NoError(t, err)
	for _, name := range []string{`"/blocks/{id}/stop"`, `"last_seq"`, `"turn_cut"`, `"session_id"`, `"accept_edits"`, `"until"`} {
		renamed := bytes.ReplaceAll(current, []byte(name), []byte(name[:len(name)-1]+`2"`))
		assert.NotEmpty(t, breaks(t, current, renamed), "renaming %s", name)
	}
}
