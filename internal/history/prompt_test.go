package history_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/testkit"
)

const attachedPath = "/data/attachments/block/key/notes.txt"

func pathBefore(text string) string { return wire.PathsBefore + "\n" + attachedPath + "\n" + text }

func pathAfter(text string) string {
	return wire.TextWithPaths(agent.Message{Text: text, Files: []agent.File{{Path: attachedPath, MediaType: "text/plain"}}})
}

func TestAnImportedPromptHasOnlyThePersonsWords(t *testing.T) {
	const record = "<conversation-history>\n[User]\n  Earlier\n\n</conversation-history>\n\n"
	f := newFixture(t)
	for _, saved := range []string{pathBefore("one"), pathAfter("two"), pathBefore(record + "three"), pathAfter(record + "four"), pathAfter(record)} {
		f.save(f.row("user", saved))
	}
	f.mirror()
	assert.Equal(t, []string{"one", "two", "three", "four", pathAfter("")}, f.transcript(), "or its files, if it has no words")
}

func TestAPromptIsKnownAgainWhateverBelayAddedToIt(t *testing.T) {
	for name, c := range map[string]struct{ sent, saved string }{
		"a file before it":     {"look", pathBefore("look")},
		"a file after it":      {"look", pathAfter("look")},
		"only a file, before":  {"", pathBefore("")},
		"only a file, after":   {"", pathAfter("")},
		"a defused command":    {"/etc is full", wire.WordJoiner + "/etc is full"},
		"a defused mention":    {"ask @lead", "ask " + wire.WordJoiner + "@lead"},
		"a list that is typed": {pathAfter("look"), pathAfter(pathAfter("look"))},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.turn("first", "one")
			f.mirror()
			f.log(user(c.sent))
			f.save(f.row("user", c.saved))
			f.edit(func(b *blocks.Block) { b.Private.Process, b.Private.Cut = "", &blocks.Cut{Turn: true} })

			saved, err := f.Saved(t.Context(), f.block(), &blocks.Message{Text: c.sent, Seq: 3})
			require.NoError(t, err)
			assert.True(t, saved, "or it would be sent again")
			assert.Equal(t, []string{"first", "one", c.sent}, f.transcript(), "it is not imported as a terminal's")
		})
	}
}

func TestARecordThatWasSavedWithAFileIsNotGivenAgain(t *testing.T) {
	f := newFixture(t)
	f.log(user("first"), said("one"), event.Divider(event.DividerContinued), user("look"))
	f.save(f.row("user", pathBefore(f.record(3)+"look")))
	assert.Equal(t, history.Resumption{}, f.reconcile())
}

func TestTheRecordOfAGapSaysWhereItsFilesAre(t *testing.T) {
	f := newFixture(t)
	f.turn("mirrored", "one")
	f.mirror()
	require.NoError(t, os.Remove(f.path))
	f.log(event.Event{Type: event.TypeUser, Attachments: []event.Attachment{{Name: "notes.txt", URL: "/blobs/key"}}}, said("two"))
	f.edit(func(b *blocks.Block) { b.Private.HasAttachments = true })
	info, err := f.Info(t.Context())
	require.NoError(t, err)
	notes := filepath.Join(info.DataDir, blocks.AttachmentsRoot, f.id, "key", "notes.txt")
	testkit.WriteFile(t, notes, "text")

	assert.Contains(t, f.restore().Missing, notes)
}
