package acp

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// Gemini returns the driver for Gemini CLI.
func Gemini() Driver {
	return Driver{newDialect: func() dialect { return new(gemini) }}
}

type gemini struct {
	// Tokens is what the running turn's finished model calls have used.
	Tokens int64 `json:"Tokens"`
	// Delegated says that the turn has called one of Gemini's own subagents, whose tokens it does not report.
	Delegated bool `json:"Delegated,omitempty"`
	// Plan is the last plan written. A request to approve it names only its file.
	Plan event.Edit `json:"Plan"`
}

var (
	geminiSessionID = regexp.MustCompile(`^[\w-]{8,128}$`)
	geminiMode      = regexp.MustCompile(`^\[MODE_UPDATE\] (default|autoEdit|yolo|plan)$`)
	geminiRetry     = regexp.MustCompile(`(?s)^\[Retry \d+/\d+\] (.*)\. Retrying in \d+s\.\.\.$`)
	linePadding     = regexp.MustCompile(`(?m) +$`)
	geminiNoise     = regexp.MustCompile(`^(YOLO mode is enabled|Loaded cached credentials|Ripgrep is not available|\[STARTUP\] )`)
)

var geminiTools = wire.Tools{
	"run_shell_command":   {Kind: event.ToolCommand, Fields: "command"},
	"read_file":           {Kind: event.ToolRead, Fields: "file_path absolute_path"},
	"read_many_files":     {Kind: event.ToolRead, Fields: "include.0 paths.0"},
	"list_directory":      {Kind: event.ToolRead, Fields: "dir_path path"},
	"write_file":          {Kind: event.ToolEdit, Fields: "file_path"},
	"replace":             {Kind: event.ToolEdit, Fields: "file_path"},
	"glob":                {Kind: event.ToolSearch, Fields: "pattern"},
	"grep_search":         {Kind: event.ToolSearch, Fields: "pattern"},
	"search_file_content": {Kind: event.ToolSearch, Fields: "pattern"},
	"google_web_search":   {Kind: event.ToolSearch, Fields: "query"},
	"web_fetch":           {Kind: event.ToolFetch, Fields: "url prompt"},
	"invoke_agent":        {Kind: event.ToolSubagent, Fields: "prompt agent_name"},
	"write_todos":         {Kind: event.ToolPlan},
	"enter_plan_mode":     {Kind: event.ToolPlan},
	"exit_plan_mode":      {Kind: event.ToolPlan},
}

func (*gemini) capabilities() agent.Capabilities {
	can := new(standard).capabilities()
	can.PermissionModes = []agent.Mode{agent.ModeDefault, agent.ModeAcceptEdits, agent.ModePlan, agent.ModeBypass}
	can.Restore, can.Import = true, true
	can.Effort = false
	can.Todos = false    // it tells its client only how many there are
	can.LiveMode = false // its plan mode also overrides what the user's settings allow unasked
	return can
}

// checkSessionID also refuses a number, which Gemini would take for a place in its list of sessions.
func (*gemini) checkSessionID(id string) error {
	if _, err := strconv.ParseUint(id, 10, 64); err == nil || !geminiSessionID.MatchString(id) {
		return errors.New("it must be a Gemini session id, such as a UUID")
	}
	return nil
}

func (*gemini) store() agent.Store { return geminiStore{} }

func (g *gemini) invocation(p *protocol) agent.Invocation {
	// Without --skip-trust it ignores MCP servers and the mode. The mode is an
	// argument, since only there does Gemini check that its settings permit it.
	args := []string{"--acp", "--skip-trust", "--approval-mode=" + g.modeID(p.Settings.PermissionMode)}
	if p.Settings.PermissionMode == agent.ModePlan {
		// Otherwise it refuses these without asking; a wildcard does not match when the
		// call is made. They also displace the user's own list, which would loosen the mode.
		for _, tool := range agent.ToolNames() {
			args = append(args, "--allowed-tools=mcp_"+agent.ToolServer+"_"+tool)
		}
	}
	// Gemini refuses a directory that is not there, and splits its name at commas.
	if dir := p.Memo.AttachmentsDir; dir != "" && dir == p.launch.AttachmentsDir && !strings.Contains(dir, ",") {
		args = append(args, "--include-directories="+dir)
	}
	env := map[string]string{"GEMINI_CLI_NO_RELAUNCH": "true"} // one process instead of two
	if p.Memo.AuthMethod != "" {
		env["GEMINI_CLI_AUTH_OVERRIDE"] = p.Memo.AuthMethod
	}
	return agent.Invocation{Args: args, Env: env}
}

// modeID passes over autoEdit, which also fetches from the web unasked.
func (*gemini) modeID(mode agent.Mode) string {
	return cmp.Or(map[agent.Mode]string{agent.ModePlan: "plan", agent.ModeBypass: "yolo"}[mode], askingMode)
}

// loadUnauthorized covers a login that is only GEMINI_API_KEY: Gemini finds it for
// a new session, but for a load must be told. Its authenticate method would write
// that to the user's settings, so the next process is told through its environment.
func (*gemini) loadUnauthorized(p *protocol, out agent.Sink) {
	if p.Memo.AuthMethod == "" {
		p.Memo.AuthMethod = "gemini-api-key"
	} else {
		p.Memo.AuthMethod = ""
	}
	p.remember(out)
}

// link has Gemini read the files, and lets its tools read them again, though they are outside
// its workspace. That lasts for the process, so later ones are given the directory.
func (*gemini) link(p *protocol, out agent.Sink, paths []string) (blocks []object) {
	for _, path := range paths {
		// It takes the path as it stands, with no escapes.
		blocks = append(blocks, object{"type": "resource_link", "uri": "file://" + path, "name": filepath.Base(path)})
	}
	if len(paths) > 0 {
		p.Memo.AttachmentsDir = p.launch.AttachmentsDir
		p.remember(out)
	}
	return blocks
}

func (*gemini) asksForLink(p *protocol, call gjson.Result) bool {
	path, asks := strings.CutPrefix(call.Get("title").Str, "Allow access to absolute path: ")
	return asks && call.Get("kind").Str == kindRead && slices.Contains(p.Turn.Paths, path)
}

func (*gemini) isHistory(update gjson.Result) bool {
	return !isGeminiContext(update.Get("content.text").Str)
}

// isGeminiContext reports whether a user's message is one that Gemini wrote itself.
func isGeminiContext(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "<session_context>") || strings.HasPrefix(text, "<hook_context>")
}

// chunk picks out the changes of mode and the retries that Gemini reports as if the model had said them.
func (g *gemini) chunk(p *protocol, out agent.Sink, kind event.Type, update gjson.Result) string {
	text := update.Get("content.text").Str
	if kind == event.TypeText {
		// Only a tool changes the mode, so the model cannot do so by saying this.
		if mode := geminiMode.FindStringSubmatch(text); mode != nil && len(p.Turn.Calls) > 0 {
			g.modeChanged(p, out, mode[1])
			return ""
		}
		return text
	}

	if update.Get("_meta.retry").Bool() {
		p.discardDraft(out)
		return ""
	}
	if retry := geminiRetry.FindStringSubmatch(text); retry != nil {
		reason := event.Reason{Code: event.ReasonRetrying, Message: text}
		if strings.Contains(retry[1], "429") || strings.Contains(retry[1], "QUOTA") {
			reason.Code = event.ReasonRateLimited
		}
		out.Event(event.Notice(text))
		out.Delayed(reason)
		return ""
	}
	text = strings.TrimPrefix(text, "****\n")
	if p.Turn.Draft.Kind == event.TypeThinking {
		return "\n\n" + text // each chunk is a whole thought
	}
	return text
}

// modeChanged follows Gemini into plan mode and out of it, but never into a looser one.
func (*gemini) modeChanged(p *protocol, out agent.Sink, id string) {
	p.Session.Mode.Current = id
	mode := agent.ModeDefault
	if id == "plan" {
		mode = agent.ModePlan
	}
	if (mode == agent.ModePlan) != (p.Settings.PermissionMode == agent.ModePlan) {
		p.Settings.PermissionMode = mode
		out.ModeChanged(mode)
	}
}

// describe makes up for calls that have neither a name nor their input.
func (g *gemini) describe(call *toolCall, update gjson.Result) {
	if name, _, found := strings.Cut(call.ID, "__"); found && call.Name == "" {
		call.Name = name
	}
	if mcp := update.Get("_meta.gemini-cli.mcp"); mcp.Exists() {
		call.Trusted = mcp.Get("server_name").Str == agent.ToolServer
		call.Name = "mcp__" + mcp.Get("server_name").Str + "__" + mcp.Get("tool_name").Str
		call.Rule = call.Name
	}
	call.Neutral = geminiTools[call.Name].Kind
	g.Delegated = g.Delegated || call.Neutral == event.ToolSubagent
	switch call.Name {
	case "run_shell_command":
		call.Input = string(event.JSON(object{"command": call.Title}))
		call.Output = linePadding.ReplaceAllString(call.Output, "") // it is a terminal's screen
	case "web_fetch":
		call.Rule = call.Name + " " + call.Title
	case "exit_plan_mode":
		call.Plan = call.Title
		if g.Plan.Path != "" && strings.HasSuffix(call.Title, filepath.Base(g.Plan.Path)) {
			call.Plan = g.Plan.New
		}
	case "write_file", "replace":
		diff := update.Get(`content.#(type=="diff")`)
		if path := diff.Get("path").Str; filepath.Base(filepath.Dir(path)) == "plans" {
			g.Plan = event.Edit{Path: path, New: diff.Get("newText").Str}
		}
	}
}

func (*gemini) called(*protocol, agent.Sink, *toolCall) {}

// filled follows each model call, with its input and output together. That is
// all that is known of a turn that is cut short, and is counted as input.
func (g *gemini) filled(p *protocol, out agent.Sink, tokens int64) {
	g.Tokens += tokens
	p.Turn.Kept = true
	out.Spent(p.Turn.Earlier.Plus(event.Spend{p.modelName(): {InputTokens: g.Tokens, Incomplete: true}}))
}

func (g *gemini) conclude(p *protocol, out agent.Sink, response gjson.Result, end *agent.TurnEnd) {
	if end.Spend != nil {
		end.Spend = geminiSpend(response, p.modelName())
	}
	for model, usage := range end.Spend {
		usage.Incomplete = usage.Incomplete || g.Delegated
		end.Spend[model] = usage
	}
	// Gemini forgets a prompt unless its first model call ends well.
	forgotten := !p.Turn.Kept && p.Turn.Text != ""
	switch {
	case p.Turn.Command:
	case response.Get("stopReason").Str == "max_tokens": // its word for a context that would overflow
		end.Result = event.Failed(event.CodePromptTooLong, "The conversation is too long for the model's context.")
	case end.Status == event.StatusCancelled && forgotten:
		p.note(out, "The user sent this earlier, and interrupted your answer:\n"+p.Turn.Text)
	case end.Status == event.StatusError && forgotten && end.Error.Code != event.CodePromptTooLong:
		p.note(out, failedPrompt+p.Turn.Text)
	case end.Status != event.StatusOK || p.Turn.Answered:
	case p.Turn.Kept: // it reports a filtered or malformed answer as a turn that ended well
		end.Result = event.Failed(event.CodeModelError, "The model gave no answer. It may have been blocked.")
	default:
		end.Result = event.Failed(event.CodeBlocked, "Gemini CLI got no answer from the model, and gave no reason. One of its hooks may have blocked the prompt.")
	}
	g.Tokens, g.Delegated = 0, false
}

// geminiSpend splits a turn's usage by model. Its input includes the cache and
// its output excludes thinking, and those two are known only for the whole turn.
func geminiSpend(response gjson.Result, model string) event.Spend {
	cached, thinking := response.Get("usage.cachedReadTokens").Int(), response.Get("usage.thoughtTokens").Int()
	spend := event.Spend{}
	for _, share := range response.Get("_meta.quota.model_usage").Array() {
		input, output := share.Get("token_count.input_tokens").Int(), share.Get("token_count.output_tokens").Int()
		usage := event.Usage{CacheReadTokens: min(cached, input), OutputTokens: output + thinking}
		usage.InputTokens = input - usage.CacheReadTokens
		cached, thinking = cached-usage.CacheReadTokens, 0
		spend[cmp.Or(share.Get("model").Str, model)] = usage
	}
	return spend
}

func (*gemini) isNoise(line string) bool { return geminiNoise.MatchString(line) }
