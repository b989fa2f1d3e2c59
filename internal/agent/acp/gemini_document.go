package acp

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Gemini once kept a conversation as one JSON object, in a file that ends in
// .json. When it resumes one, it goes on in a file of lines with the same name.

// tornLine stands for the part of a document that cannot be read.
const tornLine = "{"

var (
	// hashedProject is the name of a project's folder in those days. It does not tell the directory.
	hashedProject = regexp.MustCompile(`/[0-9a-f]{64}/chats/[^/]*$`)
	errEnough     = errors.New("no more lines are wanted")
	errNoDocument = errors.New("it is not a conversation")
)

func isGeminiDocument(file proc.FileInfo) bool { return path.Ext(file.Path) == ".json" }

// withoutSuperseded drops the documents that Gemini has since copied: into lines, or to a project's new folder.
func withoutSuperseded(files []proc.FileInfo) []proc.FileInfo {
	asLines, moved := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		name := path.Base(file.Path)
		if !isGeminiDocument(file) {
			asLines[strings.TrimSuffix(name, "l")] = true // under the name of its document
		} else if !hashedProject.MatchString(file.Path) {
			moved[name] = true
		}
	}
	return slices.DeleteFunc(files, func(file proc.FileInfo) bool {
		name := path.Base(file.Path)
		return isGeminiDocument(file) && (asLines[name] || moved[name] && hashedProject.MatchString(file.Path))
	})
}

// LinesPath implements agent.Converting.
func (geminiStore) LinesPath(file proc.FileInfo) string {
	if isGeminiDocument(file) {
		return file.Path + "l"
	}
	return file.Path
}

// Convert implements agent.Converting. It holds one message at a time.
func (geminiStore) Convert(document io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		text := transform.NewReader(document, unicode.BOMOverride(transform.Nop))
		c := converter{decoder: json.NewDecoder(text), members: map[string]json.RawMessage{}, yield: yield}
		err := c.document()
		_, malformed := errors.AsType[*json.SyntaxError](err)
		switch {
		case err == nil, errors.Is(err, errEnough):
		case malformed, errors.Is(err, errNoDocument), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			yield(tornLine, nil)
		default:
			yield("", err)
		}
	}
}

// converter writes the members before the messages as a header, each message as a line, and the members after them as a change.
type converter struct {
	decoder *json.Decoder
	members map[string]json.RawMessage
	yield   func(string, error) bool
}

func (c *converter) document() error {
	if err := c.expect('{'); err != nil {
		return err
	}
	for c.decoder.More() {
		token, err := c.decoder.Token()
		if err != nil {
			return err
		}
		if name, _ := token.(string); name == "messages" {
			err = c.messages()
		} else {
			var value json.RawMessage
			err = c.decoder.Decode(&value)
			c.members[name] = value
		}
		if err != nil {
			return err
		}
	}
	if err := c.expect('}'); err != nil || len(c.members) == 0 {
		return err
	}
	return c.line(object{"$set": c.members})
}

func (c *converter) messages() error {
	if len(c.members) > 0 {
		if err := c.line(c.members); err != nil {
			return err
		}
	}
	clear(c.members)
	if err := c.expect('['); err != nil {
		return err
	}
	for c.decoder.More() {
		var message json.RawMessage
		if err := c.decoder.Decode(&message); err != nil {
			return err
		}
		if err := c.line(message); err != nil {
			return err
		}
	}
	return c.expect(']')
}

func (c *converter) expect(bracket json.Delim) error {
	token, err := c.decoder.Token()
	if err == nil && token != bracket {
		return errNoDocument
	}
	return err
}

func (c *converter) line(value any) error {
	line, err := event.Encode(value)
	if err != nil {
		return err
	}
	if !c.yield(string(line), nil) {
		return errEnough
	}
	return nil
}
