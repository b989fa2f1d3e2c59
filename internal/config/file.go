package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// file is a config file that is valid TOML, and the mistakes found in it so far.
type file struct {
	path     string
	document map[string]any
	lines    map[string]int // where each key first appears, by lineKey
	mistakes []*mistake
}

// mistake is an error at a line of the config file.
type mistake struct {
	path string
	line int
	text string
}

func (m *mistake) Error() string { return fmt.Sprintf("%s: line %d: %s", m.path, m.line, m.text) }

func readFile(path string) (*file, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("config file: %w", err)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))

	f := &file{path: path, lines: map[string]int{}}
	if err := toml.Unmarshal(data, &f.document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, &mistake{path, line, strings.TrimPrefix(err.Error(), "toml: ")}
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	var parser unstable.Parser
	var table []string
	for parser.Reset(data); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			f.index(&parser, table, node)
		} else {
			table = f.index(&parser, nil, node)
		}
	}
	return f, nil
}

// index notes the lines of a header's or a pair's keys, and returns its whole key.
func (f *file) index(parser *unstable.Parser, parent []string, node *unstable.Node) []string {
	key := slices.Clone(parent)
	for parts := node.Key(); parts.Next(); {
		key = append(key, string(parts.Node().Data))
		if f.lines[lineKey(key)] == 0 {
			f.lines[lineKey(key)] = parser.Shape(parts.Node().Raw).Start.Line
		}
	}
	if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
		for pairs := node.Value().Children(); pairs.Next(); {
			f.index(parser, key, pairs.Node())
		}
	}
	return key
}

func lineKey(key []string) string { return strings.Join(key, "\x00") }

// line returns a key's line or, if the key is missing, that of its table.
func (f *file) line(key []string) int {
	for ; len(key) > 0; key = key[:len(key)-1] {
		if line := f.lines[lineKey(key)]; line > 0 {
			return line
		}
	}
	return 1
}

func (f *file) mistake(key []string, format string, args ...any) *mistake {
	return &mistake{f.path, f.line(key), strings.Join(key, ".") + ": " + fmt.Sprintf(format, args...)}
}

func (f *file) reject(key []string, format string, args ...any) {
	f.mistakes = append(f.mistakes, f.mistake(key, format, args...))
}

// err returns every mistake found, in the file's order.
func (f *file) err() error {
	slices.SortFunc(f.mistakes, func(a, b *mistake) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.text, b.text))
	})
	var all []error
	for _, m := range f.mistakes {
		all = append(all, m)
	}
	return errors.Join(all...)
}

// resolve returns a path from the file as an absolute one. It is relative to the file's directory.
func (f *file) resolve(path string) string {
	if path = expandHome(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

// settings returns the file's valid settings, in a form that kong can parse.
func (f *file) settings(flags map[string]*kong.Flag) map[*kong.Flag]any {
	flags = maps.Clone(flags)
	delete(flags, "config")

	values := map[*kong.Flag]any{}
	for _, key := range slices.Sorted(maps.Keys(f.document)) {
		flag := flags[flagName(key)]
		switch {
		case key == profilesKey:
		case flag == nil:
			known := strings.Join(slices.Sorted(maps.Keys(flags)), ", ")
			f.reject([]string{key}, "unknown setting; there are %s and [%s.NAME]", known, profilesKey)
		case values[flag] != nil:
			f.reject([]string{key}, "%s is set twice", flag.Name)
		default:
			value, err := f.setting(flag, f.document[key])
			if err != nil {
				f.reject([]string{key}, "%v", err)
			}
			values[flag] = value
		}
	}
	return values
}

// setting checks a value as if it had been typed after the flag.
func (f *file) setting(flag *kong.Flag, value any) (any, error) {
	switch v := value.(type) {
	case map[string]any:
		return nil, errors.New("must be a value, not a table")
	case []any:
		if !flag.IsSlice() {
			return nil, errors.New("must be one value, not a list")
		}
		if slices.ContainsFunc(v, func(element any) bool { return reflect.TypeOf(element).Kind() != reflect.String }) {
			return nil, errors.New("must be a list of strings, in quotes")
		}
	case string:
		if flag.Tag.Has("path") && v != "" {
			value = f.resolve(v)
		}
	default:
		if flag.Target.Kind() == reflect.String || flag.IsSlice() {
			return nil, errors.New("must be a string, in quotes")
		}
		value = fmt.Sprint(v) // or kong would take a bare number for nanoseconds
	}

	parsed := reflect.New(flag.Target.Type()).Elem()
	scanner := kong.Scan().PushTyped(value, kong.FlagValueToken)
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scanner}, parsed); err != nil {
		return nil, err
	}
	if flag.Enum != "" && !flag.EnumMap()[parsed.String()] {
		return nil, fmt.Errorf("must be one of %s, not %q", strings.Join(flag.EnumSlice(), ", "), parsed)
	}
	return value, check(flag, parsed)
}
