package main

import (
	"context"
	"errors"

	"github.com/alecthomas/kong"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/core"
)

// serveAlone is a cli.OwnServer. Of the server's settings it takes those that are about agents.
func serveAlone(dataDir string) (stop func() error, err error) {
	var given config.Server
	parser, err := kong.New(&given)
	if err == nil {
		_, err = parser.Parse([]string{"--data-dir", dataDir})
	}
	if err != nil {
		return nil, err
	}
	c := serveCommand{alone: true, Server: config.Server{
		Listen: "127.0.0.1:0", DataDir: dataDir, Config: given.Config, Profiles: given.Profiles,
		MaxAgents: given.MaxAgents, IdleAfter: given.IdleAfter, StallAfter: given.StallAfter, StartTimeout: given.StartTimeout,
	}}
	var opened core.Closers
	if _, _, err := c.open(context.Background(), newLogger("error"), &opened); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return opened.Close, nil
}
