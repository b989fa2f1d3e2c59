package blocks_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

func meta(t *testing.T, text string) (m blocks.Meta) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &m))
	return m
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ was, patch, want string }{
		"null removes":            {`{"a":1,"b":2}`, `{"a":null}`, `{"b":2}`},
		"a value replaces whole":  {`{"a":{"x":1}}`, `{"a":{"y":2}}`, `{"a":{"y":2}}`},
		"a wildcard comes first":  {`{"x":1,"x:a":1,"x:b:c":1,"xy":1}`, `{"x:a":2,"x:*":true}`, `{"x:a":2,"xy":1}`},
		"the server's keys stay":  {`{"session:active_pid":7,"session:was_interrupted":true}`, `{"session:*":true}`, `{"session:active_pid":7}`},
		"large numbers are exact": {`{}`, `{"n":12345678901234567890}`, `{"n":12345678901234567890}`},
		"members are sorted":      {`{}`, `{"o":{"b": 1, "a": 2}}`, `{"o":{"a":2,"b":1}}`},
	} {
		merged, err := meta(t, c.was).Merge(meta(t, c.patch))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, string(event.JSON(merged)), name)
	}
}

func TestMergeRefuses(t *testing.T) {
	for patch, kind := range map[string]fault.Kind{
		`{"session:active_pid":1}`: fault.Invalid,
		`{"agent:sessionid":null}`: fault.Invalid,
		`{"x:*":"yes"}`:            fault.Invalid,
		`{"deep":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + `}`: fault.Invalid,
		`{"large":"` + strings.Repeat("x", 70_000) + `"}`:                    fault.TooLarge,
	} {
		_, err := blocks.Meta{}.Merge(meta(t, patch))
		assert.True(t, fault.Is(err, kind), "%.40s: %v", patch, err)
	}
}

func TestMergeProperties(t *testing.T) {
	plain := []string{"x", "x:a", "x:a:b", "xa", "session", "session:was_interrupted", "agent:note"}
	value := rapid.SampledFrom([]json.RawMessage{[]byte(`1`), []byte(`"s"`), []byte(`true`), []byte(`{"k":null}`)})
	rapid.Check(t, func(t *rapid.T) {
		was := blocks.Meta(rapid.MapOf(rapid.SampledFrom(append(plain, blocks.MetaActivePID, blocks.MetaSessionID)), value).Draw(t, "meta"))
		patch := blocks.Meta(rapid.MapOf(rapid.SampledFrom(plain), rapid.OneOf(value, rapid.Just(json.RawMessage("null")))).Draw(t, "patch"))
		sections := rapid.SliceOf(rapid.SampledFrom([]string{"x", "x:a", "session", "agent"})).Draw(t, "wildcards")
		for _, section := range sections {
			patch.Set(section+":*", true)
		}
		untouched := maps.Clone(was)

		merged, err := was.Merge(patch)
		require.NoError(t, err)
		again, err := merged.Merge(patch)
		require.NoError(t, err)

		require.Equal(t, untouched, was, "the original is left alone")
		require.Equal(t, merged, again, "a patch is idempotent")
		require.Equal(t, was[blocks.MetaActivePID], merged[blocks.MetaActivePID])
		require.Equal(t, was[blocks.MetaSessionID], merged[blocks.MetaSessionID])
		for _, key := range plain {
			want, named := patch[key]
			if !named {
				want = was[key]
				for _, section := range sections {
					if strings.HasPrefix(key+":", section+":") {
						want = nil
					}
				}
			} else if string(want) == "null" {
				want = nil
			}
			require.Equal(t, want, merged[key], key)
		}
	})
}
