package catalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// unreleased is the version of a CLI that was built from source.
const unreleased = "0.0.0"

var (
	versionPattern = regexp.MustCompile(`\d+\.\d+[\w.+-]*`)
	npmPackage     = regexp.MustCompile(`^.*/node_modules/(@[^/]+/)?[^/]+/`)
)

// installation is an agent's command on one host.
type installation struct {
	identity string // changes with its file
	version  string // empty where unknown
	// genuine says that it is a release of the family's own CLI. A wrapper's or a fork's version means something else.
	genuine bool
}

// placement is an agent on a host.
type placement struct {
	host proc.Host
	name string
}

// CheckVersion returns a fault with the code agent_too_old if the named agent's CLI on a
// host is known not to work. It asks the host only the first time, and after a refusal.
func (c *Catalog) CheckVersion(ctx context.Context, host proc.Host, name string) error {
	i := c.index(name)
	if _, accepted := c.accepted.Load(placement{host, name}); accepted || i < 0 || !c.entries[i].runsOwnCLI() {
		return nil
	}
	installed, err := c.locate(ctx, host, c.entries[i])
	if err != nil {
		return nil // starting it will say what is wrong
	}
	return c.judge(host, c.entries[i], installed)
}

// judge refuses an installation that is too old, and remembers one that is not.
func (c *Catalog) judge(host proc.Host, e entry, installed installation) error {
	if !installed.genuine || !agent.Older(installed.version, e.family.minVersion) {
		c.accepted.Store(placement{host, e.Name}, true)
		return nil
	}
	c.accepted.Delete(placement{host, e.Name})
	return fault.New(fault.Invalid, event.CodeAgentTooOld, "%s is version %s, and Belay needs %s or later. Update it, as with: npm install -g %s",
		e.Command.Path, installed.version, e.family.minVersion, e.family.pkg)
}

func (e entry) runsOwnCLI() bool {
	return e.family.pkg != "" && filepath.Base(e.Command.Path) == e.family.command
}

// locate finds an agent's command. A CLI is run for its version at most once, and again only when its file changes.
func (c *Catalog) locate(ctx context.Context, host proc.Host, e entry) (installation, error) {
	path, err := host.LookPath(ctx, e.Command.Path)
	if err != nil {
		return installation{}, err
	}
	if e.Command.Path == proc.Self {
		return installation{identity: e.Name, version: "built-in", genuine: true}, nil
	}
	cli := probe{host, e.Command}
	file, _ := host.Stat(ctx, path) // without it, only an upgrade goes unseen
	identity := fmt.Sprintf("%p %s %s %d %d", host, e.Name, file.Path, file.Size, file.ModTime.UnixNano())

	manifest := packageOf(ctx, cli, file.Path)
	version, pkg := manifest.Get("version").Str, manifest.Get("name").Str
	if version == "" {
		version = c.versions.get(ctx, identity, math.MaxInt64, func() (string, error) { return askVersion(ctx, cli) })
	}
	// A CLI's binary may be in a package for one platform, whose name begins with the CLI's.
	ownPackage := pkg == "" || strings.HasPrefix(pkg, e.family.pkg)
	genuine := e.runsOwnCLI() && ownPackage && version != "" && !strings.HasPrefix(version, unreleased)
	return installation{identity: identity + version, version: version, genuine: genuine}, ctx.Err()
}

// packageOf reads the manifest of a command that npm installed, since running one for its version can take seconds.
// A command with arguments, such as npx, may stand for another package.
func packageOf(ctx context.Context, cli probe, path string) gjson.Result {
	dir := npmPackage.FindString(path)
	if dir == "" || len(cli.command.Args) > 0 {
		return gjson.Result{}
	}
	return gjson.ParseBytes(cli.read(ctx, dir, "package.json"))
}

func askVersion(ctx context.Context, cli probe) (string, error) {
	captured, err := cli.run(ctx, "--version")
	if err != nil {
		return "", fmt.Errorf("ask for the version: %w", err)
	}
	version := versionPattern.Find(captured.Stdout)
	if captured.Code != 0 || version == nil {
		return "", errors.New("the CLI printed no version")
	}
	return string(version), nil
}
