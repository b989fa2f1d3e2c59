package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releasedState has every field, as the first release stored them.
const releasedState = `"Cwd":"/a","BlockCwd":"/b","Generation":1,` +
	`"Files":[{"Path":"p","Size":2,"Sum":3,"EndSum":4,"ModTime":"2026-01-02T03:04:05Z","Short":true}],"Unplaced":true,` +
	`"Covered":5,"Lacks":6,"TurnStart":7,"Linked":{"Offset":8,"ID":"row"},"Audited":{"Offset":9,"Seq":10},` +
	`"Imported":11,"Foreign":true,"Torn":12,"Outdated":"process"`

func TestAReleasedStateKeepsEveryField(t *testing.T) {
	s, err := decodeState([]byte("{" + releasedState + "}"))
	require.NoError(t, err)
	data, err := s.encode()
	require.NoError(t, err)
	assert.JSONEq(t, `{"Version":1,`+releasedState+"}", string(data))
}

func TestANewerStateIsRefused(t *testing.T) {
	_, err := decodeState([]byte(`{"Files":"of another shape","Version":2}`))
	assert.ErrorContains(t, err, "newer Belay")
}

func TestAStateThatCannotBeEncodedIsAnError(t *testing.T) {
	beyondJSON := time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)
	_, err := state{Files: []*copied{{fingerprint: fingerprint{ModTime: beyondJSON}}}}.encode()
	assert.ErrorContains(t, err, "encode the state of a mirror")
}
