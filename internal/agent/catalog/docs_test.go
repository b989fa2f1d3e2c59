package catalog_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/event"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestTheDocsHaveTheTrueCapabilitiesAndVersions(t *testing.T) {
	page := readFile(t, "../../../docs/agents.md")

	header, rows := "| Capability |", map[string]string{}
	for _, each := range newCatalog(t, config.Profile{Name: "acp", Command: "any"}).All() {
		header += " " + each.Name + " |"
		for name, value := range gjson.ParseBytes(event.JSON(each.Capabilities())).Map() {
			if value.IsBool() {
				rows[name] += map[bool]string{true: " yes |", false: " no |"}[value.Bool()]
			}
		}
	}
	lines := []string{header}
	for name, cells := range rows {
		lines = append(lines, "| `"+name+"` |"+cells)
	}
	for name, version := range gjson.Get(readFile(t, "../../testkit/clis/package.json"), "dependencies").Map() {
		listed := newCatalog(t).List(t.Context(), &machine{})
		i := slices.IndexFunc(listed, func(s catalog.Status) bool { return strings.HasSuffix(s.Hint, " "+name) })
		require.GreaterOrEqual(t, i, 0, name)
		assert.Equal(t, version.Str, listed[i].TestedVersion)
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s |", name, listed[i].MinVersion, version))
	}
	for _, line := range lines {
		assert.True(t, strings.Contains(page, line), "docs/agents.md lacks %s", line) //nolint:testifylint // Contains would print the page
	}
}
