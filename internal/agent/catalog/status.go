package catalog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/proc"
)

// retryVersionAfter spaces out the attempts to get a version from a CLI that gave none.
const retryVersionAfter = 5 * time.Minute

var (
	versionPattern = regexp.MustCompile(`\d+\.\d+[\w.+-]*`)
	npmPackage     = regexp.MustCompile(`^.*/node_modules/(@[^/]+/)?[^/]+/`)
)

// Status describes an agent on one host.
type Status struct {
	Name         string             `json:"name"`
	Driver       string             `json:"driver"`
	Available    bool               `json:"available"`
	Version      string             `json:"version" doc:"Empty where unknown."`
	Default      bool               `json:"default" doc:"A session that names no agent gets this one."`
	Hint         string             `json:"hint" doc:"What to do when it is not available."`
	Capabilities agent.Capabilities `json:"capabilities"`
}

// List describes every agent on a host, in order of preference. A CLI is run
// for its version at most once, and again only when its file changes.
func (c *Catalog) List(ctx context.Context, host proc.Host) []Status {
	info, _ := host.Info(ctx) // a host that does not answer has no available agents, and each says why
	list := make([]Status, len(c.entries))
	var group sync.WaitGroup
	for i, e := range c.entries {
		group.Go(func() { list[i] = c.status(ctx, probe{host, e.Command}, info, e) })
	}
	group.Wait()
	if i := slices.IndexFunc(list, func(s Status) bool { return s.Available }); i >= 0 {
		list[i].Default = true
	}
	return list
}

func (c *Catalog) status(ctx context.Context, cli probe, info proc.Info, e entry) Status {
	status := Status{Name: e.Name, Driver: e.family.name, Capabilities: e.Capabilities()}
	status.Capabilities.PermissionModes = slices.DeleteFunc(slices.Clone(status.Capabilities.PermissionModes), func(mode agent.Mode) bool {
		_, _, err := e.Prepare(agent.Launch{Settings: agent.Settings{PermissionMode: mode}, Cwd: info.WorkDir, Privileged: info.Privileged})
		return err != nil
	})

	path, err := cli.host.LookPath(ctx, e.Command.Path)
	switch {
	case errors.Is(err, proc.ErrNoCommand):
		status.Hint = e.InstallHint
	case err != nil:
		status.Hint = err.Error()
	case e.Command.Path == proc.Self:
		status.Available, status.Version = true, "built-in"
	default:
		file, _ := cli.host.Stat(ctx, path)
		if status.Available, status.Version = true, packageVersion(ctx, cli, file.Path); status.Version == "" {
			identity := fmt.Sprint(info.DataDir, e.Name, file.Path, file.Size, file.ModTime.UnixNano())
			status.Version = c.versions.get(ctx, identity, cli)
		}
	}
	return status
}

// packageVersion reads the version of a command that npm installed, since running one can take seconds.
// A command with arguments, such as npx, may stand for another package.
func packageVersion(ctx context.Context, cli probe, path string) string {
	dir := npmPackage.FindString(path)
	if dir == "" || len(cli.command.Args) > 0 {
		return ""
	}
	return gjson.GetBytes(cli.read(ctx, dir, "package.json"), "version").Str
}

// versionCache holds a *knownVersion for each installed file of each agent.
type versionCache struct{ known sync.Map }

type knownVersion struct {
	sync.Mutex // held while the CLI runs, so that it runs once
	version    string
	tried      time.Time
}

func (v *versionCache) get(ctx context.Context, identity string, cli probe) string {
	value, _ := v.known.LoadOrStore(identity, new(knownVersion))
	known, _ := value.(*knownVersion)
	known.Lock()
	defer known.Unlock()
	if known.version == "" && time.Since(known.tried) > retryVersionAfter {
		if captured, err := cli.run(ctx, "--version"); err == nil && captured.Code == 0 {
			known.version = string(versionPattern.Find(captured.Stdout))
		}
		if ctx.Err() == nil {
			known.tried = time.Now()
		}
	}
	return known.version
}
