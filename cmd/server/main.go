// Belay runs coding-agent CLIs as supervised subprocesses, and serves them to a browser and to curl.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/belay/belay/api"
	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/snapshot"
)

type commands struct {
	Serve serveCommand `cmd:"" default:"withargs" help:"Run the server. This is the default."`
	cli.Commands
	Worker  workerCommands `cmd:"" help:"Run or stop a worker."`
	OpenAPI openAPICommand `cmd:"" name:"openapi" help:"Print the API's OpenAPI document."`
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == demo.Subcommand {
		os.Exit(demo.Main(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == snapshot.Subcommand {
		_ = snapshot.Main(os.Args[2:], os.Stdout) // only printing can fail, and then nobody is listening
		syscall.Exit(0)                           // os.Exit would pause for a second under the race detector
	}
	ctx := kong.Parse(&commands{}, kong.Name("belay"), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Description("Run coding agents as supervised subprocesses, from a browser or a script."))
	ctx.FatalIfErrorf(ctx.Run(cli.Version(version()), cli.OwnServer(serveAlone)))
}

type openAPICommand struct{}

func (openAPICommand) Run() error {
	document, err := api.OpenAPI()
	if err == nil {
		_, err = fmt.Fprintf(os.Stdout, "%s\n", document)
	}
	return err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
