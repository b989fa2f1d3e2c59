package cli

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/proc"
)

type doctorCommand struct {
	Config string `env:"BELAY_CONFIG" placeholder:"FILE" help:"The server's config file, for its agent profiles."`
	Format
	Server
}

type diagnosis struct {
	Agents []agentHealth `json:"agents"`
	Server serverHealth  `json:"server"`
}

type agentHealth struct {
	catalog.Status
	LoggedIn catalog.Login `json:"logged_in"`
}

type serverHealth struct {
	Running bool   `json:"running"`
	URL     string `json:"url,omitempty"`
	Version string `json:"version,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Run looks at this machine as a server started from this shell would. It fails if no real agent could answer.
func (d *doctorCommand) Run() error {
	ctx, done := untilInterrupt()
	defer done()
	agents, usable, err := d.examineAgents(ctx)
	if err != nil {
		return refused(err)
	}
	found := diagnosis{Agents: agents, Server: d.examineServer(ctx)}
	if d.JSON {
		err = emitJSON(found)
	} else {
		err = found.print()
	}
	if err == nil && !usable {
		err = exit(exitFailed, "no agent is installed, recent enough and logged in")
	}
	return err
}

func (d *doctorCommand) examineAgents(ctx context.Context) (agents []agentHealth, usable bool, err error) {
	profiles, err := config.LoadProfiles(d.Config)
	if err != nil {
		return nil, false, err
	}
	known, err := catalog.New(profiles)
	if err != nil {
		return nil, false, err
	}
	scratch, err := os.MkdirTemp("", "belay-doctor")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(scratch)
	host, err := proc.NewLocal(proc.LocalConfig{DataDir: scratch, Log: zerolog.Nop()})
	if err != nil {
		return nil, false, err
	}
	defer host.Close()

	for _, status := range known.List(ctx, host) {
		agents = append(agents, agentHealth{status, catalog.LoginUnknown})
	}
	var probes sync.WaitGroup
	for i, a := range agents {
		if a.Available {
			probes.Go(func() { agents[i].LoggedIn = known.LoggedIn(ctx, host, a.Name) })
		}
	}
	probes.Wait()
	for i, a := range known.All() {
		usable = usable || a.Command.Path != proc.Self && agents[i].Available && !agents[i].TooOld && agents[i].LoggedIn != catalog.LoginNo
	}
	return agents, usable, nil
}

func (d *doctorCommand) examineServer(ctx context.Context) serverHealth {
	c, err := d.connect()
	if err != nil {
		return serverHealth{Problem: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	about, err := call[struct{ Version string }](ctx, c, http.MethodGet, "/server", nil)
	if err != nil {
		return serverHealth{URL: c.URL, Problem: err.Error()}
	}
	return serverHealth{Running: true, URL: c.URL, Version: about.value.Version}
}

func (a agentHealth) versionWarning() string {
	switch {
	case a.TooOld:
		return a.Name + " is too old: " + a.Hint
	case a.NewerThanTested:
		return a.Name + " is newer than any that Belay was tested with, the latest being " + a.TestedVersion + "."
	}
	return ""
}

func (d diagnosis) print() error {
	rows := [][]string{{"AGENT", "INSTALLED", "LOGGED IN"}}
	for _, a := range d.Agents {
		if a.Available {
			rows = append(rows, []string{a.Name, cmp.Or(a.Version, "yes"), string(a.LoggedIn)})
		} else {
			rows = append(rows, []string{a.Name, "no", a.Hint})
		}
	}
	if err := emitTable(rows); err != nil {
		return err
	}
	for _, a := range d.Agents {
		if warning := a.versionWarning(); warning != "" {
			if err := emitLine("\n" + inert(warning)); err != nil {
				return err
			}
		}
	}
	return emitLine("\nServer: " + cmp.Or(d.Server.Problem, "version "+inert(d.Server.Version)+" at "+d.Server.URL))
}
