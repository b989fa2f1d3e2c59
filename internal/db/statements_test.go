package db_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// unknown stands for a part of a statement that its source does not give.
const unknown = "\x00"

var (
	runsSQL = regexp.MustCompile(`^(Get|Select|Do|Count|Exec|Query(Row)?x?)(Context)?$`)
	isSQL   = regexp.MustCompile(`^(SELECT|INSERT|UPDATE|DELETE|WITH)\s`)
)

// statement is SQL, and the function whose call gave it its last part.
type statement struct{ function, text string }

// source is a package's declarations. It knows things only by their names, which is enough for putting SQL together.
type source struct {
	name      string
	functions []*ast.FuncDecl
	constants map[string]ast.Expr
}

// findStatements returns the SQL of the program below root, in each form that a helper's callers give it.
func findStatements(t *testing.T, root string) (found []statement) {
	packages := map[string]*source{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", ".tools", "web", "testkit", "testdata"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		dir := filepath.Dir(path)
		if packages[dir] == nil {
			packages[dir] = &source{name: file.Name.Name, constants: map[string]ast.Expr{}}
		}
		packages[dir].add(file)
		return nil
	}))
	for _, p := range packages {
		found = append(found, p.statements()...)
	}
	return found
}

func (p *source) add(file *ast.File) {
	for _, decl := range file.Decls {
		if function, ok := decl.(*ast.FuncDecl); ok {
			p.functions = append(p.functions, function)
		}
	}
	for _, spec := range nodes[*ast.ValueSpec](file) {
		if len(spec.Names) == 1 && len(spec.Values) == 1 {
			p.constants[spec.Names[0].Name] = spec.Values[0]
		}
	}
}

func (p *source) statements() (found []statement) {
	for _, function := range p.functions {
		for _, call := range nodes[*ast.CallExpr](function) {
			if !runsSQL.MatchString(nameOf(call.Fun)) {
				continue
			}
			for _, arg := range call.Args {
				if forms := p.values(function, arg, 0); isSQL.MatchString(forms[0].text) {
					found = append(found, forms...)
					break
				}
			}
		}
	}
	return found
}

// values returns the texts that an expression in a function can have. There is at least one.
func (p *source) values(in *ast.FuncDecl, expr ast.Expr, depth int) (forms []statement) {
	here := p.name + "." + in.Name.Name
	if depth > 8 {
		return []statement{{here, unknown}}
	}
	switch e := expr.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(e.Value); err == nil {
			forms = []statement{{here, text}}
		}
	case *ast.BinaryExpr:
		for _, left := range p.values(in, e.X, depth) {
			for _, right := range p.values(in, e.Y, depth) {
				if right.function == here {
					right.function = left.function
				}
				forms = append(forms, statement{right.function, left.text + right.text})
			}
		}
	case *ast.Ident:
		forms = p.argumentsFor(in, e.Name, depth+1)
		for _, value := range p.assigned(in, e.Name) {
			forms = append(forms, p.values(in, value, depth+1)...)
		}
	}
	if len(forms) == 0 {
		return []statement{{here, unknown}}
	}
	return forms
}

// argumentsFor returns what a function's callers pass for a parameter.
func (p *source) argumentsFor(in *ast.FuncDecl, name string, depth int) (forms []statement) {
	var parameters []string
	for _, field := range in.Type.Params.List {
		for _, each := range field.Names {
			parameters = append(parameters, each.Name)
		}
	}
	i := slices.Index(parameters, name)
	if i < 0 {
		return nil
	}
	for _, caller := range p.functions {
		for _, call := range nodes[*ast.CallExpr](caller) {
			if nameOf(call.Fun) == in.Name.Name && i < len(call.Args) {
				forms = append(forms, p.values(caller, call.Args[i], depth)...)
			}
		}
	}
	return forms
}

// assigned returns what a variable is given or ranges over, or else a constant's value.
func (p *source) assigned(in *ast.FuncDecl, name string) (values []ast.Expr) {
	for _, assignment := range nodes[*ast.AssignStmt](in) {
		for i, target := range assignment.Lhs {
			if id, ok := target.(*ast.Ident); ok && id.Name == name && assignment.Tok != token.ADD_ASSIGN {
				values = append(values, assignment.Rhs[min(i, len(assignment.Rhs)-1)])
			}
		}
	}
	for _, loop := range nodes[*ast.RangeStmt](in) {
		if list, ok := loop.X.(*ast.CompositeLit); ok && nameOf(loop.Value) == name {
			values = append(values, list.Elts...)
		}
	}
	if constant := p.constants[name]; constant != nil && values == nil {
		return []ast.Expr{constant}
	}
	return values
}

func nameOf(expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	default:
		return ""
	}
}

func nodes[N ast.Node](root ast.Node) (found []N) {
	for node := range ast.Preorder(root) {
		if n, ok := node.(N); ok {
			found = append(found, n)
		}
	}
	return found
}
