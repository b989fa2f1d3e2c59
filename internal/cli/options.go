package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/runspec"
)

// Options is the flags that describe a run.
type Options struct {
	Agent          string   `short:"a" help:"Which agent (default: the first that is installed)."`
	Model          string   `short:"m" help:"Which model (default: the agent's own)."`
	Effort         string   `placeholder:"LEVEL" help:"How hard the model thinks, such as low or high (default: the agent's own)."`
	Cwd            string   `short:"C" placeholder:"DIR" help:"Where it works (default: here, on a local server)."`
	Worker         string   `help:"A worker's name, or any."`
	Worktree       *bool    `help:"Work in a new git worktree, on a new branch."`
	Copy           *bool    `help:"Work in a private copy, which goes when the attempt is over."`
	Base           string   `placeholder:"REF" help:"The branch or commit that the worktree or the copy is made from (default: what is checked out)."`
	Branch         string   `placeholder:"NAME" help:"The worktree's new branch (default: belay/ID)."`
	Setup          string   `placeholder:"COMMAND" help:"A shell command that must succeed first, in place of the project's set-up."`
	SystemPrompt   string   `placeholder:"TEXT" help:"Added to the agent's own."`
	PermissionMode string   `placeholder:"MODE" help:"default, accept_edits, plan or bypass."`
	AllowedTools   []string `placeholder:"TOOL" help:"Tools that need no approval. Whatever else would need it is denied."`
	MCPConfig      string   `name:"mcp-config" placeholder:"FILE" help:"JSON file of MCP servers."`
	JSONSchema     string   `name:"json-schema" placeholder:"FILE" help:"JSON Schema for structured output: a file, or the JSON itself."`
	Isolated       *bool    `help:"Leave out the project's hooks and MCP servers."`
	Timeout        string   `placeholder:"10m" help:"For each attempt."`
	Retries        *int     `placeholder:"N" help:"Further attempts after a failure."`
}

func (o Options) anySet() bool { return !reflect.ValueOf(o).IsZero() }

func (o Options) spec() (runspec.Spec, error) {
	spec := runspec.Spec{
		Agent: o.Agent, Model: o.Model, Effort: o.Effort, Cwd: o.Cwd, Worker: o.Worker, SystemPrompt: o.SystemPrompt,
		PermissionMode: agent.Mode(o.PermissionMode), AllowedTools: o.AllowedTools, Isolated: o.Isolated, Timeout: o.Timeout, Retries: o.Retries,
		Worktree: o.Worktree, Copy: o.Copy, Base: o.Base, Branch: o.Branch, Setup: o.Setup,
	}
	var err error
	if spec.MCPServers, err = readMCPConfig(o.MCPConfig); err != nil {
		return spec, exit(exitRefused, "--mcp-config: %v", err)
	}
	if spec.JSONSchema, err = readSchema(o.JSONSchema); err != nil {
		return spec, exit(exitRefused, "--json-schema: %v", err)
	}
	if err := spec.CheckOptions(); err != nil {
		return spec, refused(err)
	}
	return spec, nil
}

func readJSONFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

func readSchema(given string) (schema json.RawMessage, err error) {
	if given == "" {
		return nil, nil
	}
	data := []byte(given)
	if !strings.HasPrefix(strings.TrimSpace(given), "{") {
		if data, err = readJSONFile(given); err != nil {
			return nil, err
		}
	}
	err = runspec.Decode(data, &schema)
	return schema, err
}

// readMCPConfig takes servers by name, bare or under mcpServers as the CLIs keep them.
func readMCPConfig(path string) (servers map[string]agent.MCPServer, err error) {
	if path == "" {
		return nil, nil
	}
	data, err := readJSONFile(path)
	if err != nil {
		return nil, err
	}
	var wrapper struct{ MCPServers json.RawMessage }
	if json.Unmarshal(data, &wrapper) == nil && wrapper.MCPServers != nil {
		data = wrapper.MCPServers
	}
	err = runspec.Decode(data, &servers)
	return servers, err
}

// workDir makes a directory, or the lack of one, mean what it does in the caller's shell.
func (c *client) workDir(dir, worker string) string {
	if !c.local || worker != "" || strings.HasPrefix(dir, "~") {
		return dir
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

// readText joins the words of a prompt. With none it is stdin, and a lone dash among them stands for stdin.
func readText(words []string) (string, error) {
	if len(words) == 0 {
		if isTerminal(os.Stdin) {
			return "", exit(exitRefused, "give the text as an argument, or on stdin")
		}
		words = []string{"-"}
	}
	for i, word := range words {
		if word != "-" {
			continue
		}
		data, err := io.ReadAll(io.LimitReader(os.Stdin, runspec.MaxPrompt+1))
		if err != nil {
			return "", refused(err)
		} else if len(data) > runspec.MaxPrompt {
			return "", exit(exitRefused, "stdin has more than the limit of %d MiB", runspec.MaxPrompt>>20)
		}
		words[i] = strings.TrimPrefix(string(data), "\uFEFF")
	}
	text := strings.Join(words, " ")
	if !utf8.ValidString(text) {
		return "", exit(exitRefused, "the text is not UTF-8")
	}
	return text, nil
}
