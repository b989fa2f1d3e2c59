package webhooks

import (
	"encoding/json"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

func TestRetryAfterIsSecondsOrADateAndAtMostADay(t *testing.T) {
	now := time.Date(2030, time.January, 1, 3, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999": tryFor,
		"Tue, 01 Jan 2030 03:10:00 GMT": 10 * time.Minute, "Tue, 01 Jan 2030 02:00:00 GMT": 0, "Fri, 31 Dec 9999 23:59:59 GMT": tryFor,
	} {
		assert.Equal(t, want, retryAfter(header, now), header)
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120")
	f.Add("Tue, 01 Jan 2030 03:10:00 GMT")
	f.Fuzz(func(t *testing.T, header string) {
		wait := retryAfter(header, time.Now())
		require.True(t, wait >= 0 && wait <= tryFor, wait)
	})
}

func FuzzNames(f *testing.F) {
	f.Add("Größe <!channel> & *x*\r\nX-Email: a@b.test", "shop")
	f.Fuzz(func(t *testing.T, name, project string) {
		stored := event.JSON(Notice{Type: BlockDone, Data: Subject{Name: name, Agent: "demo", Project: project}})
		var notice Notice
		require.NoError(t, json.Unmarshal(stored, &notice))
		_, ntfy, err := FormatNtfy.encode(notice)
		require.NoError(t, err)
		require.True(t, utf8.Valid(ntfy) && len(ntfy) < 4096, "ntfy would take %q for a file", ntfy)
		_, slack, err := FormatSlack.encode(notice)
		require.NoError(t, err)
		require.NotRegexp(t, "[<>\n]", gjson.GetBytes(slack, "text").Str)
	})
}
