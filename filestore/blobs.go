package filestore

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

const (
	// maxField is the largest encoded field that an event holds whole.
	maxField = 256 << 10
	// beginning is how much of a larger one it keeps.
	beginning = 16 << 10

	blobPrefix = "blob/"
	blobRoute  = "/api/v1/blobs/"
)

// FindBlob returns the file that holds a blob, given its key or its URL. A blob
// is named by its content, so the copy of any block will do.
func FindBlob(r db.Reader, keyOrURL string) (File, error) {
	file := File{Name: blobPrefix + path.Base(keyOrURL)}
	err := r.Get(&file.BlockID, `SELECT block_id FROM file_pieces
		WHERE name = ? AND block_id NOT IN trash ORDER BY n LIMIT 1`, file.Name)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.NotFound, "not_found", "no blob %q", path.Base(keyOrURL))
	}
	return file, err
}

// BlobKeys returns the keys of a block's blobs.
func BlobKeys(r db.Reader, blockID string) ([]string, error) {
	files, err := ListFiles(r, blockID, blobPrefix)
	keys := make([]string, len(files))
	for i, file := range files {
		keys[i] = strings.TrimPrefix(file.Name, blobPrefix)
	}
	return keys, err
}

// ReadBlob returns the content of a blob.
func ReadBlob(r db.Reader, url string) ([]byte, error) {
	file, err := FindBlob(r, url)
	if err != nil {
		return nil, err
	}
	return file.ReadAll(r)
}

// Whole returns a stored event with the field that went to a blob put back.
func Whole(r db.Reader, ev event.Event) (event.Event, error) {
	if ev.Blob == nil {
		return ev, nil
	}
	data, err := ReadBlob(r, ev.Blob.URL)
	if err != nil {
		return ev, err
	}
	switch {
	case ev.Blob.Field == "text":
		ev.Text = event.TextOf(string(data))
	case ev.Blob.Field == "input":
		ev.Input = data
	case ev.Type == event.TypeToolResult:
		ev.Output = event.JSON(string(data))
	default:
		ev.Output = data
	}
	ev.Blob = nil
	return ev, nil
}

// WholeResult returns a stored result with the field that went to a blob put back.
func WholeResult(r db.Reader, result event.Result) (event.Result, error) {
	if result.Blob == nil {
		return result, nil
	}
	data, err := ReadBlob(r, result.Blob.URL)
	if result.Blob.Field == "text" {
		result.Text = string(data)
	} else {
		result.Output = data
	}
	result.Blob = nil
	return result, err
}

// Attach moves the data of attachments into the batch, and returns them with their URLs.
func (b *Batch) Attach(attachments []event.Attachment) []event.Attachment {
	stored := make([]event.Attachment, len(attachments))
	for i, a := range attachments {
		if a.URL == "" {
			a.URL, a.Bytes = b.addBlob(a.Data), len(a.Data)
		}
		a.Data = nil
		stored[i] = a
	}
	return stored
}

func (b *Batch) addBlob(data []byte) (url string) {
	sum := sha256.Sum256(data)
	key := hex.EncodeToString(sum[:16])
	b.blobs = append(b.blobs, blob{key: key, data: data})
	b.blobBytes += len(data)
	return blobRoute + key
}

// spill moves what is too large for an event into blobs. An event points to
// one blob. Only a result has two fields that can be large, and its text is
// also in the text events before it, so the other field wins.
func (b *Batch) spill(ev *event.Event) {
	spillField := func(field string, data string) {
		if ev.Blob == nil {
			ev.Blob = &event.Blob{Field: field, Bytes: len(data), URL: b.addBlob([]byte(data))}
		}
	}
	if len(ev.Output) > maxField {
		whole := string(ev.Output)
		if ev.Type == event.TypeToolResult {
			whole = gjson.Parse(whole).String()
		}
		spillField("output", whole)
		ev.Output = event.JSON(event.Clip(whole, beginning))
	}
	if len(ev.Input) > maxField {
		spillField("input", string(ev.Input))
		ev.Input = abridge(ev.Input)
	}
	if len(ev.Text.Literal()) > maxField {
		whole := ev.Text.String()
		spillField("text", whole)
		ev.Text = event.TextOf(event.Clip(whole, beginning))
	}
	if len(ev.Edits) > 0 && len(event.JSON(ev.Edits)) > maxField {
		ev.Edits = nil // they only present what the input holds
	}
	if len(ev.Denied) > 0 {
		denied := make([]event.Denial, len(ev.Denied))
		for i, d := range ev.Denied {
			d.Input = abridge(asJSON(d.Input))
			denied[i] = d
		}
		ev.Denied = denied
	}
	if ev.Error != nil && len(ev.Error.Message) > beginning {
		clipped := *ev.Error
		clipped.Message = strings.Clone(event.Clip(clipped.Message, beginning))
		ev.Error = &clipped
	}
}

// abridge shortens a tool's input. An object keeps its shape where it can, so
// that a person still sees which file or command it is about.
func abridge(input json.RawMessage) json.RawMessage {
	if len(input) <= beginning {
		return input
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(input, &members) == nil {
		for name, value := range members {
			if len(value) > beginning {
				members[name] = event.JSON(event.Clip(gjson.ParseBytes(value).String(), beginning))
			}
		}
		if short := event.JSON(members); len(short) <= maxField {
			return short
		}
	}
	return event.JSON(event.Clip(string(input), beginning))
}
