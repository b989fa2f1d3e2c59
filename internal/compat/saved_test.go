package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// dropped returns the places of the values in saved that resaved lacks. Fields
// may be renamed or moved, and those that are empty may go.
func dropped(saved, resaved string) (places []string) {
	have := map[string]int{}
	eachValue(gjson.Parse(resaved), "", func(_, value string) { have[value]++ })
	eachValue(gjson.Parse(saved), "", func(place, value string) {
		if have[value]--; have[value] < 0 {
			places = append(places, place)
		}
	})
	return places
}

func eachValue(document gjson.Result, place string, visit func(place, value string)) {
	if document.Type == gjson.JSON {
		for key, member := range document.ForEach {
			eachValue(member, fmt.Sprint(place, ".", key), visit)
		}
	} else if value := document.String(); !slices.Contains([]string{"", "0", "false", "0001-01-01T00:00:00Z"}, value) {
		visit(place, value)
	}
}

func TestADroppedValueIsNoticed(t *testing.T) {
	const saved = `{"InTurn":true,"Ready":true,"Sent":["a"],"Turns":0}`
	assert.Empty(t, dropped(saved, `{"version":1,"in_turn":true,"ready":true,"turn":{"sent":["a"]}}`))
	assert.Equal(t, []string{".Ready", ".Sent.0"}, dropped(saved, `{"in_turn":true,"ready":false,"sent":[]}`))
}

// documents returns the rows of a query for a block's id and a document.
func documents(t *testing.T, database *sqlx.DB, query string) map[string]string {
	t.Helper()
	var rows []struct{ ID, Document string }
	require.NoError(t, database.Select(&rows, query))
	byBlock := map[string]string{}
	for _, row := range rows {
		byBlock[row.ID] = row.Document
	}
	return byBlock
}

func savedCheckpoints(t *testing.T, database *sqlx.DB) map[string]string {
	return documents(t, database, `SELECT block_id AS id, state AS document FROM checkpoints`)
}

func savedMirrors(t *testing.T, s *testkit.Server) map[string]string {
	database := s.OpenDatabase()
	defer database.Close()
	return documents(t, database, `SELECT block_id AS id, data AS document FROM file_pieces WHERE name LIKE 'mirror/%' AND name NOT LIKE 'mirror/%/%'`)
}

// checkMirrorsLoad has the server load blocks' mirrors, and save them again in today's form.
func checkMirrorsLoad(t *testing.T, s *testkit.Server, released map[string]string, ids ...string) {
	for _, id := range ids {
		before := s.Block(id)
		s.Post("/blocks/"+id+"/sync", nil).Expect(http.StatusOK)
		require.NotEmpty(t, released[id], before.Name)
		assert.Empty(t, dropped(released[id], savedMirrors(t, s)[id]), "the mirror of %s", before.Name)
		assert.Equal(t, before.LastSeq, s.Block(id).LastSeq, "%s has no turn to import", before.Name)
	}
}

// checkDriversLoad loads each launch and driver in a release's database, as a server does when it attaches.
func checkDriversLoad(t *testing.T, s *testkit.Server) {
	database := s.OpenDatabase()
	defer database.Close()
	launches := documents(t, database, `SELECT block_id AS id, data AS document FROM file_pieces WHERE name = 'process/launch'`)
	names := documents(t, database, `SELECT id, record ->> 'agent' AS document FROM blocks`)
	agents, err := catalog.New(nil)
	require.NoError(t, err)
	var seen []string
	for id, checkpoint := range savedCheckpoints(t, database) {
		var launch agent.Launch
		require.NoError(t, json.Unmarshal([]byte(launches[id]), &launch))
		assert.Empty(t, dropped(launches[id], string(event.JSON(launch))), "the launch of %s", names[id])

		known, err := agents.Get(names[id])
		require.NoError(t, err)
		_, protocol, err := known.Prepare(launch)
		require.NoError(t, err)
		saved := gjson.Get(checkpoint, "protocol").Raw
		require.NoError(t, json.Unmarshal([]byte(saved), protocol))
		assert.Empty(t, dropped(saved, string(event.JSON(protocol))), "the driver of %s", names[id])
		seen = append(seen, names[id])
	}
	assert.Subset(t, seen, everyAgent())
}
