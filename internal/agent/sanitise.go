package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/event"
)

// minSecret is the length below which a value is more likely a word, or a flag, than a secret.
const minSecret = 8

// Sanitise makes a CLI's diagnostics fit to show. It takes out colour codes, and
// the settings of MCP servers, which a CLI quotes when it cannot reach one.
func (l Launch) Sanitise(text string) string {
	text = event.WithoutColours(text)
	type secret struct{ value, server string }
	var found []secret
	for name, server := range l.MCPServers {
		for _, value := range server.values() {
			if len(value) >= minSecret && strings.Contains(text, value) {
				found = append(found, secret{value, name})
			}
		}
	}
	// The longest go first, as one may hold another.
	slices.SortFunc(found, func(a, b secret) int {
		return cmp.Or(cmp.Compare(len(b.value), len(a.value)), cmp.Compare(a.server, b.server))
	})
	for _, s := range found {
		text = strings.ReplaceAll(text, s.value, "[a setting of "+s.server+"]")
	}
	return text
}

// values returns all that may be secret. A header's credentials count without their scheme too.
func (s MCPServer) values() []string {
	values := slices.Concat([]string{s.URL}, s.Args, slices.Collect(maps.Values(s.Env)))
	for _, header := range s.Headers {
		_, credentials, _ := strings.Cut(header, " ")
		values = append(values, header, credentials)
	}
	return values
}
