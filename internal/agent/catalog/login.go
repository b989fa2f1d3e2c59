package catalog

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/proc"
)

// probeTimeout bounds one question to a CLI.
const probeTimeout = 20 * time.Second

// Login says whether an agent has credentials. No model is asked whether they are good.
type Login string

// The answers of LoggedIn.
const (
	LoginYes     Login = "yes"
	LoginNo      Login = "no"
	LoginUnknown Login = "unknown"
)

// LoggedIn says whether the named agent has credentials on a host.
func (c *Catalog) LoggedIn(ctx context.Context, host proc.Host, name string) Login {
	i := c.index(name)
	if i < 0 || c.entries[i].family.login == nil {
		return LoginUnknown
	}
	return c.entries[i].family.login(ctx, probe{host, c.entries[i].Command})
}

// probe asks questions about one agent's installation.
type probe struct {
	host    proc.Host
	command proc.Command
}

func (p probe) run(ctx context.Context, args ...string) (proc.Captured, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	command := p.command
	command.Args = slices.Concat(command.Args, args)
	return p.host.Run(ctx, command)
}

// getenv returns the first of these variables that is set for the agent.
func (p probe) getenv(ctx context.Context, names ...string) string {
	for _, name := range names {
		value, ok := p.command.Env[name]
		if !ok {
			value, _ = p.host.Getenv(ctx, name)
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// read returns the beginning of a file, or nothing.
func (p probe) read(ctx context.Context, path ...string) []byte {
	data, _ := p.host.ReadAt(ctx, filepath.Join(path...), 0, 1<<20)
	return data
}

func needsNoLogin(context.Context, probe) Login { return LoginYes }

func claudeLogin(ctx context.Context, cli probe) Login {
	status, err := cli.run(ctx, "auth", "status")
	switch {
	case err != nil || !bytes.Contains(status.Stdout, []byte(`"loggedIn"`)):
		return LoginUnknown
	case status.Code == 0:
		return LoginYes
	}
	return LoginNo
}

func codexLogin(ctx context.Context, cli probe) Login {
	status, err := cli.run(ctx, "login", "status")
	if err == nil && status.Code == 0 {
		return LoginYes
	}
	// Another provider has credentials of its own, which that command does not see.
	home := cmp.Or(cli.getenv(ctx, "CODEX_HOME"), filepath.Join(cli.getenv(ctx, "HOME"), ".codex"))
	otherProvider := len(cli.command.Args) > 0 || bytes.Contains(cli.read(ctx, home, "config.toml"), []byte("model_provider"))
	if otherProvider || !bytes.Contains(status.Stderr, []byte("Not logged in")) {
		return LoginUnknown
	}
	return LoginNo
}

// piLogin relies on Pi listing only the models that it has credentials for.
func piLogin(ctx context.Context, cli probe) Login {
	models, err := cli.run(ctx, "--list-models")
	switch {
	case bytes.Contains(slices.Concat(models.Stdout, models.Stderr), []byte("No models available")):
		return LoginNo
	case err != nil || models.Code != 0:
		return LoginUnknown
	}
	return LoginYes
}

// geminiLogin never says no: Gemini has no command that tells, and may keep credentials in the system's keychain.
func geminiLogin(ctx context.Context, cli probe) Login {
	home := cli.getenv(ctx, "GEMINI_CLI_HOME", "HOME")
	if cli.getenv(ctx, "GEMINI_API_KEY", "GOOGLE_API_KEY") != "" || len(cli.read(ctx, home, ".gemini", "oauth_creds.json")) > 0 {
		return LoginYes
	}
	return LoginUnknown
}
