package turn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Hooks let an owner add to the transactions that a pump writes. Each may be nil.
type Hooks struct {
	// Started runs with the record of a new process.
	Started func(tx *db.Tx, pid int) error
	// Ready runs when the agent first names its conversation, before any of its answer.
	Ready func(tx *db.Tx) error
	// Rejected runs when the agent refuses to resume.
	Rejected func(tx *db.Tx) error
	// BeforeResult is no part of a transaction. The pump waits for it before it stores a result that the agent gave.
	BeforeResult func()
}

// Launch returns the launch that a block's record asks for, with no conversation to resume.
func Launch(b *blocks.Block) agent.Launch {
	return agent.Launch{
		Settings: b.Settings, Cwd: b.Cwd, Memo: b.Private.Memo, OnlyTools: b.Private.OnlyTools,
		AllowedTools: b.AllowedTools, MCPServers: maps.Clone(b.Private.MCPServers),
	}
}

// toolsDigest tells one choice of a session's tools from another. It is empty if none were chosen.
func toolsDigest(b *blocks.Block) string {
	if len(b.AllowedTools)+len(b.Private.MCPServers) == 0 {
		return ""
	}
	return blocks.Digest([]any{b.AllowedTools, b.Private.MCPServers})
}

// Start runs an agent for b, to be killed after timeout unless that is zero.
// Nothing is stored until the pump is first used. Explain turns its error into a result.
func (e *Env) Start(ctx context.Context, b *blocks.Block, launch agent.Launch, timeout time.Duration, hooks Hooks) (*Pump, error) {
	a, err := e.Agents.Get(b.Agent)
	if err != nil {
		return nil, failure(event.CodeAgentMissing, "%v", err)
	}
	host, err := e.Hosts.Host(b.Worker)
	if err != nil {
		return nil, err
	}
	ctx = e.WaitForWorker(ctx, b.ID)
	info, err := host.Info(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach its machine: %w", err)
	}
	if err := e.Agents.CheckVersion(ctx, host, b.Agent); err != nil {
		return nil, failure(event.CodeAgentTooOld, "%v", err)
	}
	launch.Privileged = info.Privileged
	if !launch.OneShot {
		launch.AttachmentsDir = attachmentsDir(info, b.AttachmentsDir())
	}
	if dir, err := host.Stat(ctx, launch.Cwd); err == nil { // otherwise Start says what is wrong
		launch.Cwd = dir.Path
	}
	spec, protocol, err := a.Prepare(launch)
	if err != nil {
		return nil, failure(event.CodeUnsupported, "%v", err)
	}
	variables, err := e.Setup.Variables(b)
	if err != nil {
		return nil, err
	}
	maps.Copy(spec.Env, variables)
	spec.ID, spec.Timeout = blocks.NewID(), timeout
	process, err := host.Start(ctx, spec)
	switch {
	case errors.Is(err, proc.ErrNoCommand):
		return nil, failure(event.CodeAgentMissing, "The command %q was not found. %s", spec.Path, a.InstallHint)
	case errors.Is(err, proc.ErrNoDir):
		return nil, missingCwd(b)
	case err != nil:
		return nil, err
	}

	p := e.newPump(b, process, launch, protocol, hooks)
	p.state.Command, p.state.Settings, p.state.Cwd = spec.Path, launch.Settings, b.Cwd
	p.state.Resuming, p.state.Unattended = launch.SessionID, launch.OneShot
	p.state.ItemPrefix, p.state.ToolsDigest = spec.ID[:6]+"-", toolsDigest(b)
	if spec.Path == proc.Self {
		p.state.Command = a.Name
	}
	p.write(func(tx *db.Tx) error { return e.recordStart(tx, b.ID, spec.ID, process, launch, hooks) })
	if entry, found := unclosedTool(launch.AllowedTools); found {
		p.log(event.Notice(fmt.Sprintf("In allowed_tools, %q lacks a closing parenthesis. It allows nothing, and those after it may not count.", event.Clip(entry, 200))))
	}
	protocol.Start(p.sink())
	return p, nil
}

// unclosedTool finds an allowed tool whose pattern never ends. A later entry may end it, as when a list was split at a comma inside it.
func unclosedTool(allowed []string) (entry string, found bool) {
	for _, tool := range allowed {
		if opens, closes := strings.LastIndex(tool, "("), strings.LastIndex(tool, ")"); opens > closes {
			entry, found = tool, true
		} else if opens < 0 && closes >= 0 {
			found = false
		}
	}
	return entry, found
}

func (e *Env) recordStart(tx *db.Tx, blockID, processID string, process proc.Process, launch agent.Launch, hooks Hooks) error {
	if err := e.Blocks.Edit(tx, blockID, func(b *blocks.Block) { b.Private.Process = processID }); err != nil {
		return err
	}
	if process.Durable() {
		if err := writeJSON(tx, filestore.File{BlockID: blockID, Name: launchFile}, launch); err != nil {
			return fmt.Errorf("save how the agent was launched: %w", err)
		}
	}
	if hooks.Started == nil {
		return nil
	}
	return hooks.Started(tx, process.PID())
}

// startError is a failure to start that has a result code of its own.
type startError struct{ result event.Result }

func (e startError) Error() string { return e.result.Error.Message }

// CannotStart returns an error that Explain turns into this result.
func CannotStart(result event.Result) error { return startError{result} }

func failure(code, format string, args ...any) error {
	return startError{event.Failed(code, format, args...)}
}

func missingCwd(b *blocks.Block) error {
	return failure(event.CodeCwdMissing, "The working directory %s no longer exists. Put it back, or change the block's cwd, and send again.", b.Cwd)
}

// Explain returns the result of a turn whose process could not be started.
func Explain(err error) event.Result {
	if known, ok := errors.AsType[startError](err); ok {
		return known.result
	}
	if fault.Is(err, fault.StorageFull) {
		return event.Failed(event.CodeStorage, "The agent could not be started: %v.", err)
	}
	return event.Failed(event.CodeCrashed, "The agent could not be started: %v.", err)
}
