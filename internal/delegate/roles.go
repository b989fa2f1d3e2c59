package delegate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
)

const (
	projectRoles = ".belay/roles"
	maxRoleSize  = 64 << 10
)

// Role is a kind of subagent, described in a Markdown file with front matter.
// Its agent is a name that the server knows, and never a command.
type Role struct {
	Name           string     `json:"name" yaml:"name"`
	Description    string     `json:"description" yaml:"description"`
	Agent          string     `json:"agent,omitempty" yaml:"agent"`
	Model          string     `json:"model,omitempty" yaml:"model"`
	PermissionMode agent.Mode `json:"permission_mode,omitempty" yaml:"permission_mode"`
	Tools          toolList   `json:"tools,omitzero" yaml:"tools" required:"false"`
	Path           string     `json:"path" yaml:"-"`
	Problem        string     `json:"problem,omitempty" yaml:"-" doc:"Why the file cannot be used."`

	body string
}

// toolList is written as a list, or as one string with commas.
type toolList []string

func (l *toolList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(l))
	}
	*l = append(toolList{}, strings.Fields(strings.ReplaceAll(node.Value, ",", " "))...)
	return nil
}

// roles are by name. A file that cannot be used is kept, so that asking for it says why.
type roles map[string]Role

func (known roles) get(name string) (Role, error) {
	role, found := known[name]
	switch {
	case name == "":
		return Role{}, nil
	case len(known) == 0:
		return role, fault.Field("role", "there is no role %q, nor any other; a project keeps them in %s", name, projectRoles)
	case !found:
		return role, fault.Field("role", "there is no role %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	case role.Problem != "":
		return role, fault.Field("role", "%s: %s", role.Path, role.Problem)
	default:
		return role, nil
	}
}

func (known roles) add(path string, data []byte, failure error) {
	role := Role{Path: path, Name: strings.TrimSuffix(filepath.Base(path), ".md")}
	if failure == nil {
		failure = role.parse(data)
	}
	if failure != nil {
		role.Problem = failure.Error()
	}
	known[role.Name] = role
}

// Roles returns the roles that a block's subagents can have, in order of name.
func (t *Trees) Roles(ctx context.Context, b *blocks.Block) ([]Role, error) {
	known, err := t.roles(ctx, b)
	list := make([]Role, 0, len(known))
	for _, name := range slices.Sorted(maps.Keys(known)) {
		list = append(list, known[name])
	}
	return list, err
}

// roles reads the user's roles, then the project's, which replace any of the same name.
func (t *Trees) roles(ctx context.Context, b *blocks.Block) (roles, error) {
	known := roles{}
	for _, dir := range t.RoleDirs {
		names, _ := fs.Glob(os.DirFS(dir), "*.md") // only a malformed pattern fails
		for _, name := range names {
			data, err := fs.ReadFile(os.DirFS(dir), name)
			known.add(filepath.Join(dir, name), data, err)
		}
	}
	host, err := t.Hosts.Host(b.Worker)
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Compact([]string{b.Project, b.Cwd}) {
		files, err := host.Glob(ctx, dir, projectRoles+"/*.md")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			if file.Size > 0 { // and so no pipe or device, whose reading might never end
				data, err := host.ReadAt(ctx, file.Path, 0, maxRoleSize+1)
				known.add(file.Path, data, err)
			}
		}
	}
	return known, nil
}

func (r *Role) parse(data []byte) error {
	if len(data) > maxRoleSize || !utf8.Valid(data) {
		return fmt.Errorf("a role is up to %d KiB of UTF-8", maxRoleSize>>10)
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	rest, opened := strings.CutPrefix(text, "---")
	front, body, closed := strings.Cut(rest+"\n", "\n---\n")
	if !opened || !closed {
		return errors.New("it must begin with front matter between two lines of ---")
	}
	r.body = strings.TrimSpace(body)

	decoder := yaml.NewDecoder(strings.NewReader(front))
	decoder.KnownFields(true)
	if err := decoder.Decode(r); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("its front matter takes name, description, agent, model, tools and permission_mode (%w)", err)
	}
	if r.PermissionMode != "" && r.PermissionMode.Strictness() < 0 {
		return fmt.Errorf("there is no permission_mode %q", r.PermissionMode)
	}
	for _, tool := range r.Tools {
		if tool == "" || tool == "default" || strings.HasPrefix(tool, "-") || strings.ContainsAny(tool, ", ") {
			return fmt.Errorf("%q is not the name of a tool", tool)
		}
	}
	return nil
}
