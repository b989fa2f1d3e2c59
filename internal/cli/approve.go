package cli

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/setup"
)

type approveCommand struct {
	Cwd    string `short:"C" placeholder:"DIR" help:"The project (default: here, on a local server)."`
	Worker string `help:"The worker that has the project."`
	Yes    bool   `short:"y" help:"Do not ask."`
	Server
}

func (a *approveCommand) Run() error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	ctx := context.Background()
	cwd := c.workDir(a.Cwd, a.Worker)
	project, err := c.projectSetup(ctx, a.Worker, cwd)
	switch {
	case err != nil:
		return err
	case project.Commands == setup.Commands{}:
		note("%s has no commands.", project.File)
		return nil
	case project.Approved:
		note("Already approved:\n%s", project.Commands)
		return nil
	}
	return c.approve(ctx, project, cwd, a.Yes)
}

// offerApproval asks for the approval that new sessions in a directory wait for, if they do.
func (c *client) offerApproval(ctx context.Context, worker, cwd string) error {
	project, err := c.projectSetup(ctx, worker, cwd)
	if hasStatus(err, exitRefused) {
		return exit(exitNeedsPerson, "%v", err) // the sessions are there, and keep their prompts
	} else if err != nil || project.Approved {
		return err
	}
	return c.approve(ctx, project, cwd, false)
}

func (c *client) projectSetup(ctx context.Context, worker, cwd string) (setup.ProjectSetup, error) {
	project, err := call[setup.ProjectSetup](ctx, c, http.MethodGet, "/setup?"+projectQuery(worker, cwd), nil)
	if err == nil && project.value.Problem != "" {
		err = exit(exitRefused, "%s", project.value.Problem)
	}
	return project.value, err
}

// approve shows a project's commands, and approves them if the person agrees or already has.
func (c *client) approve(ctx context.Context, project setup.ProjectSetup, cwd string, agreed bool) error {
	note("%s asks to run, in each new worktree:\n%s", project.File, project.Commands)
	if !agreed && !confirm("Approve, until they change?") {
		return exit(exitNeedsPerson, "They are not approved, and new sessions there wait for that. `%s --yes` approves them.", setup.ApproveCommand(project.Worker, cwd))
	}
	_, err := c.read(ctx, http.MethodPost, "/setup/approve", engine.SetupApproval{Cwd: cwd, Worker: project.Worker, Digest: project.Digest})
	return err
}

// confirm asks a question at the terminal. Without one, the answer is no.
func confirm(question string) bool {
	if !isTerminal(os.Stdin) {
		return false
	}
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
