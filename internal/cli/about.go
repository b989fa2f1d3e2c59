package cli

import (
	"net/url"
	"runtime"
)

type tokenCommand struct {
	Login bool `help:"Print a URL that logs a browser in."`
	Format
	Server
}

func (t *tokenCommand) Run() error {
	a, err := t.locate()
	if err != nil && !t.Login && t.URL == "" { // a token needs no running server
		a = address{}
		a.token, err = t.token(true)
	}
	switch {
	case err != nil:
		return err
	case t.JSON:
		return emitJSON(map[string]string{"token": a.token, "url": a.URL})
	case t.Login:
		return emitLine(a.URL + "/#token=" + url.QueryEscape(a.token))
	default:
		return emitLine(a.token)
	}
}

type versionCommand struct{ Format }

func (v *versionCommand) Run(version Version) error {
	if v.JSON {
		return emitJSON(map[string]any{"version": version, "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH})
	}
	return emitLine("belay " + string(version))
}
