package blocks_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writesOfPrivate returns where a file assigns to a block's Private or a part of it, or takes its address.
func writesOfPrivate(t *testing.T, path string, source any) (found []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	require.NoError(t, err)
	check := func(targets ...ast.Expr) {
		for _, target := range targets {
			for node := range ast.Preorder(target) {
				if name, ok := node.(*ast.Ident); ok && name.Name == "Private" {
					found = append(found, files.Position(name.Pos()).String())
				}
			}
		}
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.AssignStmt:
			check(slices.DeleteFunc(slices.Clone(node.Lhs), func(e ast.Expr) bool { _, isKey := e.(*ast.IndexExpr); return isKey })...)
		case *ast.IncDecStmt:
			check(node.X)
		case *ast.KeyValueExpr:
			check(node.Key)
		case *ast.UnaryExpr:
			if _, isField := node.X.(*ast.SelectorExpr); isField && node.Op == token.AND {
				check(node.X)
			}
		}
	}
	return found
}

func TestOnlyBlocksAndTurnWritePrivate(t *testing.T) {
	assert.Len(t, writesOfPrivate(t, "sample.go", `package p; func f() { b.Private.Cut = nil; b.Private.Reserved++; g(&b.Private, T{Private: x}); y = b.Private }`), 4)
	require.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"../blocks", "../internal/turn", "../web", "../.tools", "../.git"}, path):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			assert.Empty(t, writesOfPrivate(t, path, nil))
		}
		return nil
	}))
}
