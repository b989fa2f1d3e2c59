package agent

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Agent is a driver together with the command that it drives: a built-in, or a user's profile.
type Agent struct {
	Name   string
	Driver Driver
	// DriverName is the same in profiles that can read each other's conversations.
	DriverName string
	// Command's Args come before the driver's. Its Dir is unused.
	Command proc.Command
	// Prices, if set, estimate the cost where the CLI reports none.
	Prices *Prices
	// InstallHint says what to do when the command is missing.
	InstallHint string
}

// Prices are in US dollars for a million tokens.
type Prices struct {
	Input      float64
	Output     float64
	CacheRead  float64
	CacheWrite float64
}

// Capabilities are the driver's, and a cost if there are prices.
func (a Agent) Capabilities() Capabilities {
	capabilities := a.Driver.Capabilities()
	capabilities.Cost = capabilities.Cost || a.Prices != nil && capabilities.Usage
	return capabilities
}

// Prepare returns the process to start, less its ID, and the protocol to speak with it.
func (a Agent) Prepare(launch Launch) (proc.Spec, Protocol, error) {
	if strings.HasPrefix(launch.Model, "-") || strings.ContainsFunc(launch.Model, unicode.IsControl) {
		return proc.Spec{}, nil, fault.Field("model", "%q is not the name of a model", launch.Model)
	}
	if strings.ContainsRune(launch.SystemPrompt, 0) {
		return proc.Spec{}, nil, fault.Field("system_prompt", "it holds a NUL character")
	}
	if launch.Effort != "" && !a.Driver.Capabilities().Effort {
		return proc.Spec{}, nil, fault.Field("effort", "the agent %q has no levels of effort", a.Name)
	}
	launch.ProfileArgs = a.Command.Args
	invocation, protocol, err := a.Driver.Prepare(launch)
	if err != nil {
		return proc.Spec{}, nil, err
	}
	command := a.Command
	command.Dir = launch.Cwd
	command.Args = slices.Concat(a.Command.Args, invocation.Args)
	command.Env = map[string]string{}
	maps.Copy(command.Env, a.Command.Env)
	maps.Copy(command.Env, invocation.Env)
	if tools, err := url.Parse(launch.MCPServers[ToolServer].URL); err == nil && tools.Host != "" {
		command.Direct = []string{tools.Hostname()} // a proxy could not reach them, and must not see their token
	}
	return proc.Spec{Command: command, Files: invocation.Files}, protocol, nil
}

// CheckEffort refuses an effort that is neither empty nor known.
func CheckEffort(effort string, known []string) error {
	if effort == "" || slices.Contains(known, effort) {
		return nil
	}
	return fault.Field("effort", "there is no effort %q; choose one of %s", event.Clip(effort, 40), strings.Join(known, ", "))
}

// Price fills in the costs that the agent left unknown, marked as estimates.
func (a Agent) Price(spend event.Spend) event.Spend {
	if a.Prices == nil {
		return spend
	}
	priced := maps.Clone(spend)
	for model, u := range spend {
		if u.CostUSD != nil {
			continue
		}
		u.CostUSD = event.Dollars((float64(u.InputTokens)*a.Prices.Input +
			float64(u.OutputTokens)*a.Prices.Output +
			float64(u.CacheReadTokens)*a.Prices.CacheRead +
			float64(u.CacheWriteTokens)*a.Prices.CacheWrite) / 1e6)
		u.Estimated = true
		priced[model] = u
	}
	return priced
}
