package catalog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Status describes an agent on one host.
type Status struct {
	Name            string             `json:"name"`
	Driver          string             `json:"driver"`
	Available       bool               `json:"available"`
	Version         string             `json:"version" doc:"Empty where unknown."`
	MinVersion      string             `json:"min_version" doc:"Older versions are refused. Empty where none is."`
	TestedVersion   string             `json:"tested_version" doc:"The newest version that Belay was tested with. Empty where none was."`
	TooOld          bool               `json:"too_old" doc:"Its turns fail as agent_too_old."`
	NewerThanTested bool               `json:"newer_than_tested"`
	Default         bool               `json:"default" doc:"A session that names no agent gets this one."`
	Hint            string             `json:"hint" doc:"What to do when it is not available, or too old."`
	Capabilities    agent.Capabilities `json:"capabilities"`
	Limits          []event.Meter      `json:"limits" nullable:"false" required:"false" doc:"The account's usage windows, as its CLI last reported them."`
	Offering
}

// List describes every agent on a host, in order of preference. What a CLI must be run for is cached.
func (c *Catalog) List(ctx context.Context, host proc.Host) []Status {
	info, _ := host.Info(ctx) // a host that does not answer has no available agents, and each says why
	list := make([]Status, len(c.entries))
	var group sync.WaitGroup
	for i, e := range c.entries {
		group.Go(func() { list[i] = c.status(ctx, host, info, e) })
	}
	group.Wait()
	if i := slices.IndexFunc(list, func(s Status) bool { return s.Available }); i >= 0 {
		list[i].Default = true
	}
	return list
}

func (c *Catalog) status(ctx context.Context, host proc.Host, info proc.Info, e entry) Status {
	status := Status{
		Name: e.Name, Driver: e.family.name, Capabilities: e.Capabilities(), Offering: noOffering(),
		MinVersion: e.family.minVersion, TestedVersion: e.family.testedVersion,
	}
	status.Capabilities.PermissionModes = slices.DeleteFunc(slices.Clone(status.Capabilities.PermissionModes), func(mode agent.Mode) bool {
		_, _, err := e.Prepare(agent.Launch{Settings: agent.Settings{PermissionMode: mode}, Cwd: info.WorkDir, Privileged: info.Privileged})
		return err != nil
	})

	installed, err := c.locate(ctx, host, e)
	if errors.Is(err, proc.ErrNoCommand) {
		status.Hint = e.InstallHint
		return status
	} else if err != nil {
		status.Hint = err.Error()
		return status
	}
	status.Available, status.Version = true, installed.version
	if err := c.judge(host, e, installed); err != nil {
		status.TooOld, status.Hint = true, err.Error()
		return status
	}
	if installed.genuine {
		status.NewerThanTested = agent.Older(e.family.testedVersion, installed.version)
		status.Offering = c.offering(ctx, host, info, e, installed)
	}
	return status
}
