package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/cluster/worker"
	"github.com/belay/belay/internal/config"
)

type workerCommands struct {
	Run  runWorkerCommand  `cmd:"" default:"withargs" help:"Run agents for a server. This is the default."`
	Stop stopWorkerCommand `cmd:"" help:"Stop a worker, such as the one of --keep-agents, and its agents."`
	Will willCommand       `cmd:"" hidden:""`
}

type runWorkerCommand struct {
	Join      string        `env:"BELAY_JOIN" placeholder:"JOIN" help:"The join string from POST /workers. It is saved, so it is needed only once."`
	Server    string        `env:"BELAY_CLUSTER_SERVER" placeholder:"HOST:PORT" help:"Where the server is, if not where the join string says. It is saved too."`
	DataDir   string        `env:"BELAY_DATA_DIR" type:"path" placeholder:"DIR" help:"Where its buffer and worktrees are kept (default: belay-worker in your data directory)."`
	Slots     int           `env:"BELAY_SLOTS" default:"8" help:"Most agent processes alive at once."`
	BufferMiB int64         `env:"BELAY_BUFFER_MIB" name:"buffer-mib" default:"256" help:"Most output kept for each agent while the server is away."`
	LogLevel  string        `env:"BELAY_LOG_LEVEL" default:"info" enum:"debug,info,warn,error" help:"Least level to log: ${enum}."`
	KeepFor   time.Duration `hidden:""` // only a server's own worker has it
}

// keptWorkerArgs returns the arguments of the server's own worker, or nil if it is to have none.
func (c *serveCommand) keptWorkerArgs() []string {
	if !c.KeepAgents {
		return nil
	}
	return []string{"worker", "--data-dir", cluster.KeptDir(c.DataDir), "--keep-for", c.KeepFor.String(), "--log-level", c.LogLevel}
}

func (c *runWorkerCommand) Run() (err error) {
	if c.Slots < 1 || c.BufferMiB < 1 || c.BufferMiB > 1<<20 {
		return errors.New("--slots must be at least 1, and --buffer-mib from 1 to 1048576")
	}
	if c.DataDir == "" {
		if c.DataDir, err = defaultWorkerDir(); err != nil {
			return err
		}
	}
	ctx, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stopListening()
	context.AfterFunc(ctx, stopListening) // so that a second Ctrl-C ends it at once
	data, err := lockDataDir(c.DataDir)
	if err != nil {
		return err
	}
	defer data.Close()
	if err := c.saveJoin(); err != nil {
		return err
	}
	settings := worker.Config{
		DataDir: c.DataDir, Slots: c.Slots, Buffer: c.BufferMiB << 20, KeepFor: c.KeepFor, Version: version(), Log: newLogger(c.LogLevel),
	}
	if c.KeepFor == 0 { // a server notices by itself when its own worker dies
		settings.Will = []string{"worker", "will", c.DataDir}
	}
	return worker.Run(ctx, settings)
}

func (c *runWorkerCommand) saveJoin() (err error) {
	var join wire.Join
	switch {
	case c.Join != "":
		if join, err = wire.ParseJoin(c.Join); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
	case c.Server != "":
		if join, err = worker.LoadJoin(c.DataDir); err != nil {
			return err
		}
	default:
		return nil
	}
	if c.Server != "" {
		if _, _, err := net.SplitHostPort(c.Server); err != nil {
			return fmt.Errorf("--server: %w", err)
		}
		join.Addresses = []string{c.Server}
	}
	return worker.SaveJoin(c.DataDir, join)
}

func defaultWorkerDir() (string, error) {
	dir, err := config.DefaultDataDir()
	return dir + "-worker", err
}

type stopWorkerCommand struct {
	DataDir string `env:"BELAY_DATA_DIR" type:"path" placeholder:"DIR" help:"The worker's data directory, or that of the server which started it (default: the server's, then the worker's)."`
}

func (c *stopWorkerCommand) Run() error {
	dirs := []string{cluster.KeptDir(c.DataDir), c.DataDir}
	if c.DataDir == "" {
		serverDir, err := config.DefaultDataDir()
		if err != nil {
			return err
		}
		workerDir, _ := defaultWorkerDir()
		dirs = []string{cluster.KeptDir(serverDir), workerDir}
	}
	for _, dir := range dirs {
		if worker.Running(dir) {
			fmt.Printf("Stopping the worker of %s, and its agents.\n", dir)
			return worker.Stop(context.Background(), dir)
		}
	}
	fmt.Printf("No worker runs on %s or %s.\n", dirs[0], dirs[1])
	return nil
}

// willCommand runs beside a worker, and tells its server if it is killed.
type willCommand struct {
	DataDir string `arg:""`
}

func (c *willCommand) Run() error { return worker.DeliverWill(context.Background(), c.DataDir) }
