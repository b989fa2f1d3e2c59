package runspec

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/belay/belay/internal/fault"
)

// CheckSchema refuses a JSON Schema that is not valid, or that refers to another document. It fetches and reads nothing.
func (s Spec) CheckSchema() error {
	if s.Schema() == nil {
		return nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(s.JSONSchema))
	if err != nil {
		return fault.Field("json_schema", "%v", err)
	}
	if members, ok := document.(map[string]any); ok {
		delete(members, "$schema") // the CLIs take any draft for their own
	}
	var first error
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		err := compileSchema(document, draft)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return fault.Field("json_schema", "%.500s", strings.Join(strings.Fields(first.Error()), " "))
}

func compileSchema(document any, draft *jsonschema.Draft) error {
	const url = "belay:///json_schema"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(noDocuments{})
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(url, document); err != nil {
		return err
	}
	_, err := compiler.Compile(url)
	return err
}

type noDocuments struct{}

func (noDocuments) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to its own parts")
}

// compilePattern lets through what JavaScript's syntax may have and RE2's lacks, such as a lookahead.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	foreign := []syntax.ErrorCode{
		syntax.ErrInvalidPerlOp, syntax.ErrInvalidEscape, syntax.ErrInvalidRepeatSize, syntax.ErrInvalidCharRange, syntax.ErrInvalidNamedCapture,
	}
	if mistake, ok := errors.AsType[*syntax.Error](err); ok && slices.Contains(foreign, mistake.Code) {
		return regexp.Compile(regexp.QuoteMeta(pattern))
	}
	return compiled, err
}
