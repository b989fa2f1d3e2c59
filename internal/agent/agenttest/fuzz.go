package agenttest

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/proc"
)

// Fuzz gives a session's protocol any output, beginning with the fixtures in
// testdata, mixed with any calls. Whatever comes, it must write only lines of
// JSON, report only what can be stored, and end no turn twice.
func Fuzz(f *testing.F, driver agent.Driver) {
	fixtures, err := filepath.Glob("testdata/*.jsonl")
	require.NoError(f, err)
	require.NotEmpty(f, fixtures)
	for _, fixture := range fixtures {
		output := strings.Join(Fixture(f, fixture), "\n")
		f.Add(output, []byte{})
		f.Add(output, []byte{9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0, 2, 1, 9, 3, 4, 0})
	}
	f.Fuzz(func(t *testing.T, output string, steps []byte) {
		_, p, err := driver.Prepare(agent.Launch{Cwd: "/home/dev/project"})
		require.NoError(t, err)
		out, sent := &Recorder{}, 1
		var importer agent.Importer
		if store := driver.Store(); store != nil {
			importer = store.NewImporter()
		}
		p.Start(out)
		p.Send(out, agent.Message{Text: "hello"})
		for i, text := range strings.Split(output, "\n") {
			line := proc.Line{Text: text}
			if i < len(steps) {
				switch steps[i] {
				case 0:
					sent++
					p.Send(out, agent.Message{Text: text})
				case 1:
					p.Cancel(out)
				case 2:
					for _, request := range out.Requests {
						p.Answer(out, request.ID, agent.Answer{Allow: i%2 == 0, Message: text})
					}
				case 3:
					line.Stderr = true
				case 4:
					line.Text, line.Dropped = text[:len(text)/2], proc.MaxLine+1
				}
			}
			p.Line(out, line)
			if importer != nil && json.Valid([]byte(text)) {
				out.Events = append(out.Events, importer.Line(text)...)
			}
		}
		p.Exited(out, proc.Exit{Code: 1})

		for _, written := range out.Written {
			require.True(t, json.Valid([]byte(written)) && strings.Index(written, "\n") == len(written)-1, written)
		}
		require.LessOrEqual(t, len(out.Ends), sent+out.Begun)
		_, err = json.Marshal([]any{p, out})
		require.NoError(t, err)
	})
}
