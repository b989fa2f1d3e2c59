package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/belay/belay/"

// documentedPackages returns those of the table in docs/architecture.md, from the top.
func documentedPackages(t *testing.T) (packages []string) {
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "| Floor | Package |")
	table, _, _ = strings.Cut(table, "\n\n")
	quoted := regexp.MustCompile("`(.*?)`")
	for _, row := range strings.Split(table, "\n")[2:] {
		for i, name := range quoted.FindAllStringSubmatch(strings.Split(row, "|")[2], -1) {
			if i > 0 { // only a row's first is written in full
				name[1] = "internal/" + name[1]
			}
			packages = append(packages, name[1])
		}
	}
	return packages
}

func TestImportsPointDownTheArchitecturesTable(t *testing.T) {
	table := documentedPackages(t)
	for _, name := range table {
		assert.DirExists(t, "../../"+name)
	}
	place := func(path string) int { // a package below another's folder shares its place
		return slices.IndexFunc(table, func(name string) bool { return strings.HasPrefix(path+"/", module+name+"/") })
	}

	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`).Output()
	require.NoError(t, err)
	require.Contains(t, string(listed), module)
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		importer := paths[0]
		if !strings.HasPrefix(importer, module) || !assert.NotEqual(t, -1, place(importer), "%s is not in the table", importer) {
			continue
		}
		for _, imported := range paths[1:] {
			if at := place(imported); at >= 0 && at < place(importer) {
				t.Errorf("%s imports %s, which is above it", importer, imported)
			}
		}
	}
}
