package compat

import (
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goSurface returns the exported names, with their types, of the packages in a source tree that others can import.
func goSurface(t *testing.T, source string) (lines []string) {
	list := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-export",
		"-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`, "./...")
	list.Dir = source
	listed, err := list.Output()
	require.NoError(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		if path, file, _ := strings.Cut(strings.TrimSpace(line), " "); file != "" && !strings.Contains(path, "/internal/") {
			compiled[path] = file
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for path := range compiled {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		lines = append(lines, packageSurface(pkg)...)
	}
	return lines
}

func packageSurface(pkg *types.Package) (lines []string) {
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		prefix := "go " + pkg.Name() + "." + name
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName:
			lines = append(lines, prefix+" is a type")
			for _, member := range membersOf(object.Type()) {
				lines = append(lines, prefix+"."+member.Name()+" "+describe(member.Type()))
			}
		case *types.Const:
			lines = append(lines, prefix+" "+describe(object.Type()))
			if object.Val().Kind() == constant.String { // a number is a limit, which may be raised
				lines = append(lines, prefix+" = "+object.Val().ExactString())
			}
		default:
			lines = append(lines, prefix+" "+describe(object.Type()))
		}
	}
	return lines
}

// membersOf returns a type's exported methods and its own exported fields.
func membersOf(of types.Type) (members []types.Object) {
	if fields, ok := of.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			members = append(members, field)
		}
	}
	if !types.IsInterface(of) {
		of = types.NewPointer(of)
	}
	for method := range types.NewMethodSet(of).Methods() {
		members = append(members, method.Obj())
	}
	return slices.DeleteFunc(members, func(member types.Object) bool { return !member.Exported() })
}

var (
	internalType  = regexp.MustCompile(`\binternal\.\w+`)
	parameterName = regexp.MustCompile(`(\(|, )\w+ ([^,)])`)
)

// describe leaves out what no importer can name: parameters, and the types of internal packages.
func describe(of types.Type) string {
	text := types.TypeString(of, func(pkg *types.Package) string {
		if strings.Contains(pkg.Path(), "/internal/") {
			return "internal"
		}
		return pkg.Name()
	})
	return parameterName.ReplaceAllString(internalType.ReplaceAllString(text, "internal"), "$1$2")
}

func TestABrokenGoNameIsNoticed(t *testing.T) {
	surface := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		require.NoError(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		require.NoError(t, err)
		return packageSurface(pkg)
	}
	const source = `package p
		const Idle = "idle"
		type Block struct{ Name string }
		func (*Block) Stop(id string) error { return nil }
		func Get() {}`
	assertNoticed(t, surface, source, [2]string{"Get", "get"}, [2]string{"Name string", "Name int"},
		[2]string{"Stop", "Halt"}, [2]string{"id string", "id, why string"}, [2]string{`"idle"`, `"rest"`})
	assert.Empty(t, missing(surface(source), surface(strings.NewReplacer("id string", "key string", "Name", "Title, Name").Replace(source))))
}
