package jsonrpc_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent/jsonrpc"
)

type lines []string

func (l *lines) Write(line []byte) { *l = append(*l, string(line)) }

func TestWritesOneLineEach(t *testing.T) {
	var out lines
	var conn jsonrpc.Conn
	conn.Call(&out, "start", map[string]string{"text": "a\n<b>"})
	conn.Reply(&out, `"x"`, nil)
	conn.Bare = true
	conn.Notify(&out, "ready", nil)
	conn.Refuse(&out, "0", jsonrpc.CodeMethodNotFound, "no")

	assert.Equal(t, lines{
		`{"jsonrpc":"2.0","id":1,"method":"start","params":{"text":"a\n<b>"}}` + "\n",
		`{"jsonrpc":"2.0","id":"x","result":null}` + "\n",
		`{"method":"ready"}` + "\n",
		`{"id":0,"error":{"code":-32601,"message":"no"}}` + "\n",
	}, out)
}

func TestResponseSettlesItsCallOnceAcrossASave(t *testing.T) {
	var before, conn jsonrpc.Conn
	id := before.Call(new(lines), "start", nil)
	saved, err := json.Marshal(before)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(saved, &conn))

	request := conn.Read(`{"id":1,"method":"approve","params":{"tool":"ls"}}`)
	assert.Equal(t, jsonrpc.Request, request.Kind)
	assert.Equal(t, "1", request.ID)
	assert.True(t, conn.Awaits("start"), "the peer's ids are its own")

	const failure = `{"id":1,"error":{"code":429,"message":"slow down","data":{"retry":3}}}`
	response := conn.Read(failure)
	require.Equal(t, jsonrpc.Response, response.Kind)
	assert.Equal(t, "start", response.Method)
	assert.Equal(t, id, response.CallID)
	assert.EqualValues(t, 429, response.Error.Code)
	assert.EqualValues(t, 3, response.Error.Data.Get("retry").Int())
	assert.False(t, conn.Awaits("start"))
	assert.Equal(t, jsonrpc.Invalid, conn.Read(failure).Kind)
}

func TestClassifies(t *testing.T) {
	for line, want := range map[string]jsonrpc.Kind{
		`{"method":"tick"}`:           jsonrpc.Notification,
		`{"id":null,"method":"tick"}`: jsonrpc.Notification,
		`{"id":"a","method":"ask"}`:   jsonrpc.Request,
		`{"id":1,"result":null}`:      jsonrpc.Response,
		`{"id":1}`:                    jsonrpc.Invalid,
		`{"id":2,"result":{}}`:        jsonrpc.Invalid,
		`{"method":"tick"`:            jsonrpc.Invalid,
		`["method"]`:                  jsonrpc.Invalid,
		`Loaded credentials.`:         jsonrpc.Invalid,
	} {
		var conn jsonrpc.Conn
		conn.Call(new(lines), "start", nil)
		assert.Equal(t, want, conn.Read(line).Kind, line)
	}
}
