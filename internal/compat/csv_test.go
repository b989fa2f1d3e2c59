package compat

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit"
)

// everyColumn is a batch file with each column that sets an option.
const everyColumn = `key,prompt,name,agent,worker,cwd,model,system_prompt,permission_mode,timeout,retries,max_cost_usd,isolated,allowed_tools,json_schema,mcp_servers
a,say hello,Name,demo,any,/,other,Be brief.,plan,90s,2,0.5,TRUE,"[""Read""]","{""type"":""object""}","{""local"":{""command"":""true""}}"
`

// csvSurface returns the columns of a batch's results, and what each column of a batch file sets.
func csvSurface(t *testing.T, s *testkit.Server) []string {
	t.Helper()
	batch := s.Post("/batches?wait=done", demoBatch("say hello")).Expect(http.StatusOK).Field("id").Str
	lines := resultColumns(string(s.Get("/batches/" + batch + "/results?format=csv").Expect(http.StatusOK).Body))
	for name, value := range s.Post("/batches/parse", everyColumn).Expect(http.StatusOK).Field("items.0").Map() {
		lines = append(lines, fmt.Sprintf("csv batch file column %s sets %s", name, value.Raw))
	}
	return lines
}

// resultColumns numbers the columns, since a script may take them by position.
func resultColumns(table string) (lines []string) {
	header, _, _ := strings.Cut(table, "\n")
	for i, name := range strings.Split(header, ",") {
		lines = append(lines, fmt.Sprintf("csv results column %02d is %s", i+1, name))
	}
	return lines
}

func TestABrokenColumnIsNoticed(t *testing.T) {
	assertNoticed(t, resultColumns, "key,status,text\na,ok,hello\n",
		[2]string{"status", "state"}, [2]string{"key,", "key,arm,"}, [2]string{",text", ""})
}
