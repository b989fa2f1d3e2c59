package delegate

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/turn"
)

// Keys gives each block a token for the tools, and for nothing else. A token
// is derived from the server's, so it outlives a restart without being stored.
type Keys struct {
	env    *turn.Env
	secret []byte
}

// NewKeys returns the keys that derive from the server's token.
func NewKeys(env *turn.Env, serverToken string) Keys { return Keys{env, []byte(serverToken)} }

// Servers returns the MCP servers for a block's next process: Belay's own, if the block is in a tree.
func (k Keys) Servers(ctx context.Context, b *blocks.Block) (map[string]agent.MCPServer, error) {
	servers := map[string]agent.MCPServer{}
	// An agent that is not known fails to start, with a better error than could be given here.
	if a, _ := k.env.Agents.Get(b.Agent); !b.InTree() || a.Driver == nil || !a.Capabilities().MCP {
		return servers, nil
	}
	host, err := k.env.Hosts.Host(b.Worker)
	if err != nil {
		return nil, err
	}
	info, err := host.Info(ctx)
	servers[agent.ToolServer] = agent.MCPServer{
		Type: "http", URL: info.ToolsURL, Headers: map[string]string{"Authorization": "Bearer " + k.token(b.ID)},
	}
	return servers, err
}

func (k Keys) token(blockID string) string {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte("block:" + blockID))
	return blockID + "." + hex.EncodeToString(mac.Sum(nil))
}

// blockOf returns the id of the block whose token this is.
func (k Keys) blockOf(token string) (id string, valid bool) {
	id, _, _ = strings.Cut(token, ".")
	return id, hmac.Equal([]byte(token), []byte(k.token(id)))
}
