package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALaterTimeIsReadInTheCallersZone(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	require.NoError(t, err)
	now := time.Date(2030, time.March, 30, 22, 30, 10, 0, paris) // the clocks go forward that night
	for given, want := range map[string]string{
		"90m":                       "2030-03-30T23:00:10Z",
		"23:00":                     "2030-03-30T22:00:00Z",
		"8:00":                      "2030-03-31T06:00:00Z",
		"22:30":                     "2030-03-31T20:30:00Z",
		"2030-04-02 03:00":          "2030-04-02T01:00:00Z",
		"2030-04-02T03:00:00-05:00": "2030-04-02T08:00:00Z",
	} {
		at, err := parseLater(given, now)
		require.NoError(t, err, given)
		assert.Equal(t, want, at.UTC().Format(time.RFC3339), given)
	}
	for given, want := range map[string]string{"-1h": "has passed", "2030-03-01T03:00": "has passed", "25:00": "is not a time", "3": "is not a time"} {
		_, err := parseLater(given, now)
		assert.ErrorContains(t, err, want, given)
	}
}

func FuzzLater(f *testing.F) {
	for _, seed := range []string{"90m", "2562047h", "23:00", "2030-04-02 03:00", "9999-12-31T23:59:59-23:59"} {
		f.Add(seed)
	}
	now := time.Date(2030, time.March, 30, 22, 30, 10, 0, time.UTC)
	f.Fuzz(func(t *testing.T, given string) {
		if at, err := parseLater(given, now); err == nil {
			require.True(t, at.After(now), at)
			_, err := at.MarshalJSON()
			require.NoError(t, err, "it could not be sent")
		}
	})
}
