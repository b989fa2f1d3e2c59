package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// feedClient keeps the blocks that a socket tells of.
type feedClient struct {
	socket *testkit.Socket
	known  map[any]testkit.JSON
	read   strings.Builder
}

// until applies frames until a block is as wanted, or with nil is gone.
func (c *feedClient) until(t *testing.T, id string, want testkit.JSON) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	for !reflect.DeepEqual(want, c.known[id]) {
		_, data, err := c.socket.Conn.Read(ctx)
		require.NoError(t, err, "has %v\nwants %v", c.known[id], want)
		c.read.Write(data)
		var frame struct {
			Changed, Patched []testkit.JSON
			Deleted          []string
		}
		require.NoError(t, json.Unmarshal(data, &frame))
		for _, b := range frame.Changed {
			c.known[b["id"]] = b
		}
		for _, patch := range frame.Patched {
			require.Contains(t, c.known, patch["id"])
			maps.Copy(c.known[patch["id"]], patch)
		}
		for _, id := range frame.Deleted {
			delete(c.known, id)
		}
	}
}

func TestBothFeedsEndWithWhatGetGives(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	dial := func(query string) *feedClient {
		return &feedClient{socket: s.Dial(query), known: map[any]testkit.JSON{}}
	}
	whole, light := dial(""), dial("patches=true")
	id := s.NewBlock(nil)
	catchUp := func(clients ...*feedClient) {
		var want testkit.JSON
		s.Get("/blocks/" + id).Expect(http.StatusOK).Into(&want)
		for _, c := range clients {
			c.read.Reset()
			c.until(t, id, want)
		}
	}
	s.Ask(id, "say the last answer")
	s.Control(id, "stop") // so that nothing changes by itself
	catchUp(whole, light)

	late := dial("patches=true")
	s.Patch("/blocks/"+id, testkit.JSON{"name": "renamed"}).Expect(http.StatusOK)
	catchUp(whole, light, late)
	assert.Contains(t, whole.read.String(), "the last answer")
	assert.NotContains(t, whole.read.String(), "patched")
	assert.NotContains(t, light.read.String(), "the last answer")

	s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
	for _, c := range []*feedClient{whole, light, late} {
		c.until(t, id, nil)
	}
}

func TestAFollowedListGivesItsPageAndThenOnlyItsOwnChanges(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	listed, other := s.NewBlock(testkit.JSON{"name": "wanted"}), s.NewBlock(nil)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	response, err := s.HTTP.Do(s.NewRequest(http.MethodGet, "/blocks?follow=true&q=wanted", nil).WithContext(ctx))
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	expect := func(changed, deleted string) {
		t.Helper()
		line, err := lines.ReadString('\n')
		require.NoError(t, err)
		require.JSONEq(t, `{"changed":[`+changed+`],"deleted":[`+deleted+`]}`, line)
	}
	rename := func(id, name string) string {
		return string(s.Patch("/blocks/"+id, testkit.JSON{"name": name}).Expect(http.StatusOK).Body)
	}

	expect(string(s.Get("/blocks/"+listed).Body), "")
	rename(other, "never listed")
	expect(rename(listed, "still wanted"), "")
	expect(rename(listed, "leaves"), "")
	rename(listed, "has left")
	expect(rename(other, "wanted now"), "")
	s.Delete("/blocks/" + other).Expect(http.StatusNoContent)
	expect("", `"`+other+`"`)
}
