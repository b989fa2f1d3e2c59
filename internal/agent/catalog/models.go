package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/claude"
	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/proc"
)

// offeringLifetime is how long a list of models is kept. It changes with a login, or at the provider's will.
const offeringLifetime = time.Hour

// Offering is what a CLI says that it can be asked for.
type Offering struct {
	Models  []Model  `json:"models" nullable:"false" doc:"From the CLI's own list. Other names may work too. Empty where unknown."`
	Efforts []string `json:"efforts" nullable:"false" doc:"The levels of reasoning effort that any of its models has."`
}

// Model is one of a CLI's models.
type Model struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Efforts     []string `json:"efforts,omitempty" nullable:"false" doc:"Its own levels, if the CLI lists them by model."`
}

func noOffering() Offering { return Offering{Models: []Model{}, Efforts: []string{}} }

func (o *Offering) add(name, description string, efforts []string) {
	if name == "" {
		return
	}
	o.Models = append(o.Models, Model{Name: name, Description: description, Efforts: efforts})
	for _, effort := range efforts {
		if !slices.Contains(o.Efforts, effort) {
			o.Efforts = append(o.Efforts, effort)
		}
	}
}

func stringsOf(list gjson.Result) (all []string) {
	for _, entry := range list.Array() {
		all = append(all, entry.Str)
	}
	return all
}

func (c *Catalog) offering(ctx context.Context, host proc.Host, info proc.Info, e entry, installed installation) Offering {
	if e.family.models == nil {
		return noOffering()
	}
	cli := probe{host, e.Command}
	cli.command.Dir = info.DataDir // where no project configures it
	offering := c.offerings.get(ctx, installed.identity, offeringLifetime, func() (Offering, error) {
		listed, err := e.family.models(ctx, cli)
		if err == nil && len(listed.Models) == 0 {
			return listed, errors.New("the CLI has no models") // as before a login, so it is soon asked again
		}
		return listed, err
	})
	if offering.Models == nil {
		return noOffering()
	}
	return offering
}

func demoModels(context.Context, probe) (Offering, error) {
	return Offering{Models: []Model{{Name: "demo", Description: "No model at all"}}, Efforts: demo.Efforts()}, nil
}

func claudeModels(ctx context.Context, cli probe) (Offering, error) {
	replies, err := cli.converse(ctx, claude.IdleArgs(), "response.request_id",
		`{"type":"control_request","request_id":"models","request":{"subtype":"initialize"}}`)
	offering := noOffering()
	for _, model := range replies["models"].Get("response.response.models").Array() {
		offering.add(model.Get("value").Str, model.Get("description").Str, stringsOf(model.Get("supportedEffortLevels")))
	}
	return offering, err
}

func codexModels(ctx context.Context, cli probe) (Offering, error) {
	replies, err := cli.converse(ctx, []string{"app-server"}, "id",
		`{"id":"hello","method":"initialize","params":{"clientInfo":{"name":"belay","version":"1"}}}`,
		`{"id":"models","method":"model/list","params":{}}`)
	offering := noOffering()
	for _, model := range replies["models"].Get("result.data").Array() {
		offering.add(model.Get("model").Str, model.Get("description").Str, stringsOf(model.Get("supportedReasoningEfforts.#.reasoningEffort")))
	}
	return offering, err
}

func piModels(ctx context.Context, cli probe) (Offering, error) {
	replies, err := cli.converse(ctx, []string{"--mode", "rpc", "--no-session"}, "id", `{"id":"models","type":"get_available_models"}`)
	offering := noOffering()
	for _, model := range replies["models"].Get("data.models").Array() {
		offering.add(model.Get("provider").Str+"/"+model.Get("id").Str, model.Get("name").Str, pi.EffortsOf(model))
	}
	return offering, err
}

// converse starts the CLI, sends it lines of JSON, and ends it once it has replied to the one
// with the id "models". It returns the replies so far by their id, which is at idPath.
func (p probe) converse(ctx context.Context, args []string, idPath string, requests ...string) (map[string]gjson.Result, error) {
	spec := proc.Spec{Command: p.command, ID: rand.Text(), Timeout: probeTimeout}
	spec.Args = slices.Concat(spec.Args, args)
	process, err := p.host.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("start the CLI for its models: %w", err)
	}
	defer process.Detach()
	process.Write(proc.Input{Seq: 1, Data: []byte(strings.Join(requests, "\n") + "\n")})

	replies := map[string]gjson.Result{}
	for {
		select {
		case <-ctx.Done():
			process.Kill()
			return nil, ctx.Err()
		case output := <-process.Output():
			process.Ack(output.Cursor)
			for _, line := range output.Lines {
				if id := gjson.Get(line.Text, idPath).Str; id != "" && !line.Stderr {
					replies[id] = gjson.Parse(line.Text)
				}
			}
			answered := replies["models"].Exists()
			switch {
			case output.Exit != nil && answered:
				return replies, nil
			case output.Exit != nil, output.Silent:
				return nil, errors.New("the CLI did not list its models")
			case answered:
				process.Terminate(time.Second)
			}
		}
	}
}
