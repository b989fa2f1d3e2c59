package turn

import (
	"slices"
	"strings"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

const (
	// A draft's checkpoint is the file draft/KIND/ITEM.
	draftFiles = "draft/"
	// The limits of unfinished text. The event that completes an item has all of it regardless.
	maxDrafts     = 32
	maxDraftBytes = 8 << 20
)

// drafts is a process's unfinished text: shown at once, and saved now and then
// so that a crash keeps most of it.
type drafts struct {
	blockID string
	items   []*draft
	changed bool // since they were last shown
}

type draft struct {
	item    string
	kind    event.Type
	text    strings.Builder
	attempt int
	saved   int // bytes
}

func (d *drafts) file(of *draft) filestore.File {
	return filestore.File{BlockID: d.blockID, Name: draftFiles + string(of.kind) + "/" + of.item}
}

func (d *drafts) find(item string) int {
	return slices.IndexFunc(d.items, func(each *draft) bool { return each.item == item })
}

func (d *drafts) extend(kind event.Type, item, text string) {
	i := d.find(item)
	if i < 0 {
		if len(d.items) == maxDrafts {
			return
		}
		i, d.items = len(d.items), append(d.items, &draft{item: item, kind: kind})
	}
	if into := &d.items[i].text; into.Len() < maxDraftBytes {
		into.WriteString(strings.ToValidUTF8(text, "\uFFFD"))
		d.changed = true
	}
}

// drop takes an item away, or with restart only empties it, so that followers
// are told. It returns the write that removes its checkpoint, if it has one.
func (d *drafts) drop(item string, restart bool) func(*db.Tx) error {
	i := d.find(item)
	if i < 0 {
		return nil
	}
	old := d.items[i]
	d.changed = true
	if restart {
		d.items[i] = &draft{item: item, kind: old.kind, attempt: old.attempt + 1}
	} else {
		d.items = slices.Delete(d.items, i, i+1)
	}
	if old.saved == 0 {
		return nil
	}
	return d.file(old).Remove
}

func (d *drafts) clear() {
	d.items, d.changed = nil, d.changed || len(d.items) > 0
}

func (d *drafts) unsaved() bool {
	return slices.ContainsFunc(d.items, func(each *draft) bool { return each.saved < each.text.Len() })
}

// save returns the writes that checkpoint what is new.
func (d *drafts) save() []func(*db.Tx) error {
	var writes []func(*db.Tx) error
	for _, each := range d.items {
		if file, added := d.file(each), each.text.String()[each.saved:]; added != "" {
			writes = append(writes, func(tx *db.Tx) error { return file.Append(tx, []byte(added)) })
			each.saved += len(added)
		}
	}
	return writes
}

func (d *drafts) show(files *filestore.Store) {
	if !d.changed {
		return
	}
	d.changed = false
	shown := make([]filestore.Draft, len(d.items))
	for i, each := range d.items {
		shown[i] = filestore.Draft{Item: each.item, Kind: each.kind, Text: each.text.String(), Attempt: each.attempt}
	}
	files.ShowDrafts(d.blockID, shown)
}

func (d *drafts) load(r db.Reader) error {
	files, err := filestore.ListFiles(r, d.blockID, draftFiles)
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := filestore.File{BlockID: d.blockID, Name: file.Name}.ReadAll(r)
		if err != nil {
			return err
		}
		kind, item, _ := strings.Cut(strings.TrimPrefix(file.Name, draftFiles), "/")
		loaded := &draft{item: item, kind: event.Type(kind), saved: len(text)}
		loaded.text.Write(text)
		d.items, d.changed = append(d.items, loaded), true
	}
	return nil
}

// storeDrafts turns a block's checkpoints into partial events, and returns the last text among them.
func (e *Env) storeDrafts(tx *db.Tx, blockID string) (lastText string, err error) {
	saved := drafts{blockID: blockID}
	if err := saved.load(tx); err != nil || len(saved.items) == 0 {
		return "", err
	}
	for _, each := range saved.items {
		text := each.text.String()
		if _, err := e.Files.Append(tx, blockID, event.Event{Type: each.kind, Item: each.item, Text: event.TextOf(text), Partial: true}); err != nil {
			return "", err
		}
		if each.kind == event.TypeText {
			lastText = text
		}
	}
	return lastText, filestore.RemoveFiles(tx, blockID, draftFiles)
}
