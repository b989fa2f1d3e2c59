package cli

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/workspace"
)

const (
	maxNewAgents = 16
	// maxHint is as much of a prompt as goes to name a branch.
	maxHint = 500
)

type newCommand struct {
	Prompt         []string `arg:"" optional:"" help:"The first message (default: stdin). A lone - among its words stands for stdin."`
	Agents         []string `name:"agent" short:"a" placeholder:"AGENT[:MODEL]" help:"Which agent (default: the first that is installed). Repeat it to give the prompt to several."`
	Model          string   `short:"m" help:"Which model, for an agent that names none (default: the agent's own)."`
	Effort         string   `placeholder:"LEVEL" help:"How hard the model thinks, such as low or high (default: the agent's own)."`
	PermissionMode string   `placeholder:"MODE" help:"default, accept_edits, plan or bypass."`
	Cwd            string   `short:"C" placeholder:"DIR" help:"The project (default: here, on a local server)."`
	Worker         string   `help:"A worker's name, or any."`
	Worktree       *bool    `negatable:"" help:"Give each agent a git worktree of its own (default: in a repository)."`
	Base           string   `placeholder:"REF" help:"The branch or commit to start from (default: what is checked out)."`
	Branch         string   `placeholder:"NAME" help:"The new branch, for one agent (default: named from the prompt)."`
	Setup          string   `placeholder:"COMMAND" help:"A shell command to run first, in place of the project's set-up."`
	Name           string   `help:"Shown in lists (default: the beginning of the prompt)."`

	ContinueAfterLimit *bool `negatable:"" help:"Go on unasked once a usage limit has lifted (default: as the server has it)."`
	Format
	Server
}

func (n *newCommand) Run() error {
	switch {
	case len(n.Agents) > maxNewAgents:
		return exit(exitRefused, "--agent: there are %d, and the limit is %d", len(n.Agents), maxNewAgents)
	case len(n.Agents) > 1 && n.Branch != "":
		return exit(exitRefused, "--branch: several agents cannot share one; leave it out, and each is named from the prompt")
	}
	c, err := n.connect()
	if err != nil {
		return err
	}
	prompt, err := readText(n.Prompt)
	if err != nil {
		return err
	} else if strings.TrimSpace(prompt) == "" {
		return exit(exitRefused, "the prompt is empty")
	}
	ctx := context.Background()
	n.Cwd = c.workDir(n.Cwd, n.Worker)
	if n.Worktree == nil {
		n.Worktree = new(n.Base != "" || n.Branch != "" || len(n.Agents) > 1 || c.canBranch(ctx, n.Worker, n.Cwd))
	}
	sessions, err := c.createAll(ctx, n.sessions(prompt))
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if err := n.begin(ctx, c, session, prompt); err != nil {
			return err
		}
	}
	if first := sessions[0].value; first.Worktree != nil && n.Setup == "" {
		return c.offerApproval(ctx, first.Worker, n.Cwd)
	}
	return nil
}

// sessions returns the request for each agent's session.
func (n *newCommand) sessions(prompt string) []engine.NewSession {
	agents := n.Agents
	if len(agents) == 0 {
		agents = []string{""}
	}
	requests := make([]engine.NewSession, len(agents))
	for i, given := range agents {
		name, model, hasModel := strings.Cut(given, ":")
		if !hasModel {
			model = n.Model
		}
		request := engine.NewSession{
			ContinueAfterLimit: n.ContinueAfterLimit,
			Choice: placement.Choice{
				Agent: name, Model: model, Effort: n.Effort, PermissionMode: agent.Mode(n.PermissionMode), Cwd: n.Cwd, Worker: n.Worker,
			},
			Checkout: placement.Checkout{Worktree: *n.Worktree, Base: n.Base, Branch: n.Branch, Setup: n.Setup},
			Name:     n.Name,
			NameHint: event.Title(prompt),
		}
		hint := event.Clip(strings.TrimSpace(prompt), maxHint)
		if len(agents) > 1 {
			hint = name + " " + hint
			request.NameHint += " (" + given + ")"
			if request.Name != "" {
				request.Name += " (" + given + ")"
			}
		}
		if request.Worktree {
			request.BranchHint = hint
		}
		requests[i] = request
	}
	return requests
}

// begin sends a new session its prompt, and prints it.
func (n *newCommand) begin(ctx context.Context, c *client, session decoded[blocks.Block], prompt string) error {
	b := session.value
	if _, err := callAcrossRestarts[message](ctx, c, http.MethodPost, "/blocks/"+b.ID+"/messages", engine.NewMessage{ID: blocks.NewID(), Text: prompt}); err != nil {
		note("The session %s was made, but has not got the prompt.", b.ID)
		return err
	}
	if n.JSON {
		return emitJSON(session)
	}
	if b.Worktree != nil {
		note("%s works on %s, in %s", b.Agent, b.Worktree.Branch, b.Cwd)
	}
	return emitLine(b.ID)
}

// createAll makes all the sessions, or none.
func (c *client) createAll(ctx context.Context, requests []engine.NewSession) (made []decoded[blocks.Block], err error) {
	for _, request := range requests {
		session, err := call[blocks.Block](ctx, c, http.MethodPost, "/blocks", request)
		if err != nil {
			c.deleteAll(ctx, made)
			return nil, err
		}
		made = append(made, session)
	}
	return made, nil
}

func (c *client) deleteAll(ctx context.Context, sessions []decoded[blocks.Block]) {
	for _, session := range sessions {
		if _, err := c.read(ctx, http.MethodDelete, "/blocks/"+session.value.ID, nil); err != nil {
			note("The session %s is left, with no prompt: %v", session.value.ID, err)
		}
	}
}

// canBranch reports whether a directory is known to be in a repository that has a commit.
func (c *client) canBranch(ctx context.Context, worker, cwd string) bool {
	found, err := call[workspace.Branches](ctx, c, http.MethodGet, "/branches?"+projectQuery(worker, cwd), nil)
	return err == nil && found.value.HasCommit
}

func projectQuery(worker, cwd string) string {
	return url.Values{"worker": {worker}, "cwd": {cwd}}.Encode()
}
