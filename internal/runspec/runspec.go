// Package runspec defines what a one-shot run asks for, in the one form that
// the API, batch files and the command line share.
package runspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
)

// The limits of runs and batches.
const (
	MaxItems      = 100_000
	MaxBatchBytes = 128 << 20
	MaxPrompt     = 16 << 20
	MaxLabel      = 1024 // of a key, a name or a client's id
	maxRetries    = 20

	defaultTimeout = 10 * time.Minute

	maxEffort       = 40
	maxModel        = 200
	maxSystemPrompt = 100_000
)

// Spec is one run. A field left empty takes the batch's default, if there is one.
type Spec struct {
	Prompt         string                     `json:"prompt,omitempty"`
	Name           string                     `json:"name,omitempty" doc:"By default, the beginning of the prompt."`
	Agent          string                     `json:"agent,omitempty"`
	Worker         string                     `json:"worker,omitempty" doc:"A worker's name, or any."`
	Cwd            string                     `json:"cwd,omitempty"`
	Worktree       *bool                      `json:"worktree,omitempty" doc:"Each attempt works in a new git worktree, on a new branch. The last one's stays, unless the run has checks."`
	Base           string                     `json:"base,omitempty" doc:"The branch or commit that the worktree or the copy is made from. By default, what cwd has checked out."`
	Branch         string                     `json:"branch,omitempty" doc:"The worktree's branch, which must not exist. By default belay/ID."`
	Setup          string                     `json:"setup,omitempty" doc:"A shell command that must succeed there first. It replaces the project's, and needs no approval."`
	Model          string                     `json:"model,omitempty"`
	Effort         string                     `json:"effort,omitempty" doc:"One of the agent's efforts. By default its own."`
	SystemPrompt   string                     `json:"system_prompt,omitempty"`
	PermissionMode agent.Mode                 `json:"permission_mode,omitempty" enum:"default,accept_edits,plan,bypass"`
	AllowedTools   []string                   `json:"allowed_tools,omitzero" required:"false" doc:"Tools that need no approval. Whatever else would need it is denied."`
	MCPServers     map[string]agent.MCPServer `json:"mcp_servers,omitzero" required:"false" doc:"Never shown again."`
	JSONSchema     json.RawMessage            `json:"json_schema,omitempty" doc:"The JSON Schema of the result's output."`
	Isolated       *bool                      `json:"isolated,omitempty" doc:"Leaves out the project's hooks and MCP servers."`
	Timeout        string                     `json:"timeout,omitempty" doc:"For each attempt, from its spawn. 10m by default."`
	Retries        *int                       `json:"retries,omitempty" doc:"Further attempts after a failure. None by default."`
	MaxCostUSD     *float64                   `json:"max_cost_usd,omitempty" doc:"For all its attempts together."`
	Copy           *bool                      `json:"copy,omitempty" doc:"Each attempt works in a private copy of cwd or of base, as a new repository with one commit."`
	Data           json.RawMessage            `json:"data,omitempty" doc:"Any JSON object. It is returned with the result, and commands get its fields as ITEM_ variables."`
	Checks         []Check                    `json:"checks,omitzero" required:"false" doc:"It passes if all of these do."`
}

// Item is one run of a batch.
type Item struct {
	Key string `json:"key,omitempty" doc:"Names the item in the results. By default its position, from 1."`
	Spec
}

// DecodeItem reads one JSON object, refusing unknown fields. An id serves as the key.
func DecodeItem(data []byte) (Item, error) {
	var wire struct {
		Key label `json:"key"`
		ID  label `json:"id"`
		// A data frame writes 1.0 for 1 in a column that has gaps.
		Retries *float64 `json:"retries"`
		Spec
	}
	err := Decode(data, &wire)
	if n := wire.Retries; n != nil && err == nil {
		wire.Spec.Retries = new(int(*n))
		if float64(int(*n)) != *n {
			err = fault.Field("retries", "must be a whole number")
		}
	}
	return Item{Key: string(cmp.Or(wire.Key, wire.ID)), Spec: wire.Spec}, err
}

// Decode reads one JSON object into a struct. Its error names the field at fault, and never a value.
func Decode(data []byte, into any) error {
	if !utf8.Valid(data) {
		return fault.New(fault.Malformed, "malformed", "the JSON is not UTF-8")
	} else if !json.Valid(data) {
		return fault.New(fault.Malformed, "malformed", "this is not JSON: %v", json.Unmarshal(data, &struct{}{}))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.Field(cmp.Or(strings.TrimPrefix(mismatch.Field, "Spec."), "the value"), "must be %s", describe(mismatch.Type))
	} else if err == nil {
		return nil
	}
	detail, code := strings.TrimPrefix(err.Error(), "json: "), "invalid_value"
	if strings.HasPrefix(detail, "unknown field") {
		code = "unknown_field"
	}
	return fault.New(fault.Invalid, code, "%s", detail)
}

// label is a string, or a number as it was written.
type label string

func (l *label) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, (*string)(l)) == nil {
		return nil
	} else if json.Unmarshal(data, &number) != nil {
		return errors.New("key: must be a string or a number")
	}
	*l = label(number)
	return nil
}

func describe(t reflect.Type) string {
	names := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number",
		reflect.Float64: "a number", reflect.Slice: "a list",
	}
	return cmp.Or(names[t.Kind()], "an object")
}

// Over returns the spec with its empty fields taken from defaults.
func (s Spec) Over(defaults Spec) Spec {
	defaults = s.treeDefaults(defaults)
	own, other := reflect.ValueOf(&s).Elem(), reflect.ValueOf(&defaults).Elem()
	for i := range own.NumField() {
		if own.Field(i).IsZero() {
			own.Field(i).Set(other.Field(i))
		}
	}
	return s
}

// Limit returns how long an attempt of a checked spec may take.
func (s Spec) Limit() time.Duration {
	limit, _ := time.ParseDuration(s.Timeout)
	return cmp.Or(limit, defaultTimeout)
}

// Schema returns the JSON Schema, or nil if there is none.
func (s Spec) Schema() json.RawMessage {
	if string(s.JSONSchema) == "null" {
		return nil
	}
	return s.JSONSchema
}

// Check finds the mistakes that can be seen without a server.
func (i Item) Check() error {
	return cmp.Or(CheckLabel("key", i.Key), i.Spec.Check())
}

// Check finds the mistakes that can be seen without a server.
func (s Spec) Check() error {
	switch {
	case strings.TrimSpace(s.Prompt) == "":
		return fault.Field("prompt", "is empty")
	case len(s.Prompt) > MaxPrompt:
		return fault.New(fault.TooLarge, "too_large", "prompt: has %d bytes, and the limit is %d", len(s.Prompt), MaxPrompt)
	case s.Data != nil && !bytes.HasPrefix(s.Data, []byte("{")) && string(s.Data) != "null":
		return fault.Field("data", "must be an object")
	}
	if _, err := s.FilledChecks(); err != nil {
		return err
	}
	return cmp.Or(s.CheckOptions(), s.checkTree(), s.checkVariables())
}

// CheckOptions is Check for all but the prompt.
func (s Spec) CheckOptions() error {
	modes := []agent.Mode{"", agent.ModeDefault, agent.ModeAcceptEdits, agent.ModePlan, agent.ModeBypass}
	if err := checkTimeout(s.Timeout); err != nil {
		return err
	}
	switch {
	case s.Retries != nil && (*s.Retries < 0 || *s.Retries > maxRetries):
		return fault.Field("retries", "must be from 0 to %d", maxRetries)
	case !slices.Contains(modes, s.PermissionMode):
		return fault.Field("permission_mode", "must be default, accept_edits, plan or bypass, not %.40q", s.PermissionMode)
	case slices.ContainsFunc(s.AllowedTools, func(tool string) bool { return strings.TrimSpace(tool) == "" || tool[0] == '-' }):
		return fault.Field("allowed_tools", "a tool's name cannot be empty or begin with a dash")
	case s.Schema() != nil && !bytes.HasPrefix(bytes.TrimSpace(s.JSONSchema), []byte("{")):
		return fault.Field("json_schema", "must be an object")
	}
	for name, server := range s.MCPServers {
		if name == "" || (server.URL == "") == (server.Command == "") {
			return fault.Field("mcp_servers", "%.40q needs a name, and either a url or a command", name)
		}
		if scheme, _, _ := strings.Cut(strings.ToLower(server.URL), "://"); server.URL != "" && scheme != "http" && scheme != "https" {
			return fault.Field("mcp_servers", "the url of %.40q must begin with http:// or https://", name)
		}
		if strings.EqualFold(name, agent.ToolServer) { // its tools would need no approval
			return fault.Field("mcp_servers", "the name %q is taken by Belay's own server", name)
		}
	}
	return cmp.Or(CheckCap(s.MaxCostUSD), CheckSetup(s.Setup), CheckLabel("name", s.Name), checkLength("model", s.Model, maxModel),
		checkLength("effort", s.Effort, maxEffort), checkLength("system_prompt", s.SystemPrompt, maxSystemPrompt))
}

func checkTimeout(timeout string) error {
	if limit, err := time.ParseDuration(timeout); timeout != "" && (err != nil || limit <= 0) {
		return fault.Field("timeout", "must be a positive duration such as 90s or 7m, not %.40q", timeout)
	}
	return nil
}

// CheckCap refuses a cost cap that is not an amount of money.
func CheckCap(dollars *float64) error {
	if dollars != nil && !(*dollars >= 0 && *dollars < 1e12) { // also NaN
		return fault.Field("max_cost_usd", "must be an amount from 0 up")
	}
	return nil
}

// CheckLabel refuses a key, a name or an id that is too long.
func CheckLabel(field, value string) error { return checkLength(field, value, MaxLabel) }

func checkLength(field, value string, limit int) error {
	if len(value) > limit && utf8.RuneCountInString(value) > limit {
		return fault.Field(field, "has more than %d characters", limit)
	}
	return nil
}
