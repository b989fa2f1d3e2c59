// Package catalog knows which agents there are: the built-in ones and the
// user's profiles. It is the only package that imports every driver.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Catalog is a fixed set of agents. It is safe for concurrent use.
type Catalog struct {
	entries   []entry // in order of preference
	versions  cache[string]
	offerings cache[Offering]
	// accepted holds a placement for each agent that was last seen not to be too old on a host.
	accepted sync.Map
}

type entry struct {
	agent.Agent
	family family
}

func (e entry) isDemo() bool { return e.family.name == demoName }

// New returns the built-in agents and the profiles. A profile with a built-in
// agent's name changes that agent. It runs nothing.
func New(profiles []config.Profile) (*Catalog, error) {
	c := new(Catalog)
	for _, f := range families() {
		if f.command != "" {
			c.put(f.entry(config.Profile{Name: f.name}))
		}
	}
	var mistakes []error
	for _, profile := range profiles {
		f, err := familyOf(profile)
		if err != nil {
			mistakes = append(mistakes, err)
			continue
		}
		c.put(f.entry(profile))
	}
	if len(mistakes) > 0 {
		return nil, errors.Join(mistakes...)
	}
	demos := slices.DeleteFunc(slices.Clone(c.entries), func(e entry) bool { return !e.isDemo() })
	c.entries = append(slices.DeleteFunc(c.entries, entry.isDemo), demos...)
	return c, nil
}

func familyOf(profile config.Profile) (family, error) {
	var names []string
	for _, f := range families() {
		names = append(names, f.name)
		if f.name != cmp.Or(profile.Driver, profile.Name) {
			continue
		}
		if f.command == "" && profile.Command == "" {
			return family{}, profile.Mistake("command", "is needed with the driver %s", f.name)
		}
		return f, nil
	}
	if profile.Driver == "" {
		return family{}, profile.Mistake("driver", "is missing; it is one of %s", strings.Join(names, ", "))
	}
	return family{}, profile.Mistake("driver", "must be one of %s, not %q", strings.Join(names, ", "), profile.Driver)
}

func (f family) entry(profile config.Profile) entry {
	a := agent.Agent{
		Name:        profile.Name,
		Driver:      f.driver,
		DriverName:  f.name,
		Command:     proc.Command{Path: f.command, Args: slices.Concat(f.args, profile.Args), Env: profile.Env, Unset: enclosingMarkers()},
		Prices:      (*agent.Prices)(profile.Prices),
		InstallHint: f.installHint(),
	}
	if profile.Command != "" {
		a.Command.Path, a.Command.Args = profile.Command, profile.Args
		a.InstallHint = "Install " + profile.Command + ", or correct the command of agents." + profile.Name + " in the config file."
	}
	return entry{a, f}
}

func (c *Catalog) put(e entry) {
	if i := c.index(e.Name); i >= 0 {
		c.entries[i] = e
	} else {
		c.entries = append(c.entries, e)
	}
}

func (c *Catalog) index(name string) int {
	return slices.IndexFunc(c.entries, func(e entry) bool { return e.Name == name })
}

// All returns every agent, installed or not, in order of preference.
func (c *Catalog) All() []agent.Agent {
	all := make([]agent.Agent, len(c.entries))
	for i, e := range c.entries {
		all[i] = e.Agent
	}
	return all
}

// Get returns an agent, installed or not. Its error is a fault that names the known agents.
func (c *Catalog) Get(name string) (agent.Agent, error) {
	if i := c.index(name); i >= 0 {
		return c.entries[i].Agent, nil
	}
	var names []string
	for _, e := range c.entries {
		names = append(names, e.Name)
	}
	return agent.Agent{}, fault.Field("agent", "there is no agent %q; there are %s", name, strings.Join(names, ", "))
}

// Default returns the first agent that is installed on a host. The demo comes
// last, and is never the default for a run, whose caller would take its answer for a model's.
func (c *Catalog) Default(ctx context.Context, host proc.Host, oneShot bool) (agent.Agent, error) {
	var missing []string
	for _, e := range c.entries {
		if oneShot && e.isDemo() {
			continue
		}
		_, err := host.LookPath(ctx, e.Command.Path)
		if err == nil {
			return e.Agent, nil
		}
		if !errors.Is(err, proc.ErrNoCommand) {
			return agent.Agent{}, err
		}
		missing = append(missing, e.Command.Path)
	}
	return agent.Agent{}, fault.New(fault.Invalid, event.CodeAgentMissing,
		"agent: none is installed (looked for %s); install one, or name the agent %q to try Belay out", strings.Join(missing, ", "), demoName)
}
