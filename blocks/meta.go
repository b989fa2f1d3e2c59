package blocks

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// The meta keys that the server writes.
const (
	MetaSessionID       = "agent:sessionid"
	MetaActivePID       = "session:active_pid"
	MetaInterrupted     = "session:was_interrupted"
	MetaResumeFailed    = "session:resume_failed"
	MetaResultDismissed = "result:dismissed"
)

const (
	maxMetaBytes = 64 << 10
	maxMetaDepth = 32
)

// Meta is a block's free-form data, or a patch to it.
type Meta map[string]json.RawMessage

// Flag reports whether a key is set to true.
func (m Meta) Flag(key string) bool { return string(m[key]) == "true" }

// Set gives a key a value, on the server's own authority.
func (m Meta) Set(key string, value any) { m[key] = event.JSON(value) }

// Merge returns the meta with a client's patch applied. First "x:*": true
// removes x and every x:… key; then null removes a key, and any other value
// replaces it whole. The server's own keys cannot be named, and are passed over.
func (m Meta) Merge(patch Meta) (Meta, error) {
	merged := Meta{}
	maps.Copy(merged, m)
	for key, value := range patch {
		if key == "" || isServers(key) {
			return nil, fault.Field("meta", "the key %q cannot be set by a client", key)
		}
		section, wildcard := strings.CutSuffix(key, ":*")
		switch {
		case wildcard && patch.Flag(key):
			maps.DeleteFunc(merged, func(key string, _ json.RawMessage) bool {
				return !isServers(key) && (key == section || strings.HasPrefix(key, section+":"))
			})
		case wildcard && !isNull(value) && string(value) != "false":
			return nil, fault.Field("meta", "the wildcard %q takes true", key)
		}
	}
	for key, value := range patch {
		if strings.HasSuffix(key, ":*") {
			continue
		}
		if isNull(value) {
			delete(merged, key)
			continue
		}
		var err error
		if merged[key], err = canonical(key, value); err != nil {
			return nil, err
		}
	}
	if size := len(event.JSON(merged)); size > maxMetaBytes && size > len(event.JSON(m)) {
		return nil, fault.New(fault.TooLarge, "too_large", "meta: it would hold %d bytes, and the limit is %d", size, maxMetaBytes)
	}
	return merged, nil
}

func isServers(key string) bool { return key == MetaActivePID || key == MetaSessionID }

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// canonical sorts keys and drops spaces, so that equal values are equal bytes. Numbers stay as written.
func canonical(key string, raw json.RawMessage) (json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, fault.Field("meta", "%q: %v", key, err)
	}
	if depth(value) > maxMetaDepth {
		return nil, fault.Field("meta", "%q is nested more than %d deep", key, maxMetaDepth)
	}
	return event.JSON(value), nil
}

func depth(value any) int {
	deepest := 0
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			deepest = max(deepest, depth(member))
		}
	case []any:
		for _, element := range v {
			deepest = max(deepest, depth(element))
		}
	default:
		return 0
	}
	return deepest + 1
}
