package claude

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// maxDocuments bounds the PDFs that go in one message. Every later request repeats them, and may have 32 MB.
const maxDocuments = 5 << 20

// patternSign finds what has a meaning in a permission rule's path.
var patternSign = regexp.MustCompile(`[\\*?\[\]]`)

// attachmentsRule returns the permission rule for a tool in the directory of attachments.
func attachmentsRule(tool, dir string) string {
	// A list of rules cannot quote a parenthesis, so any one character stands for it.
	pattern := strings.NewReplacer("(", "?", ")", "?").Replace(patternSign.ReplaceAllString(dir, `\$0`))
	return tool + "(/" + pattern + "/**)"
}

// readsAttachment reports whether a call only reads an attached file, as the CLI may still ask if a link leads there.
func (p *protocol) readsAttachment(tool string, input gjson.Result) bool {
	return tool == "Read" && p.AttachmentsDir != "" && strings.HasPrefix(path.Clean(fileOf(input)), p.AttachmentsDir+"/")
}

// attach names each file's path in a message, and adds the PDFs that the API is likely to take.
// Only a message that begins a turn has any, as no other could be taken back.
func (p *protocol) attach(in *input, files []agent.File) {
	room := maxDocuments
	for _, file := range files {
		in.Paths = append(in.Paths, file.Path)
		if p.OneShot || p.inTurn() || len(file.Data) > room || !isPlainPDF(file.Data) {
			continue
		}
		room -= len(file.Data)
		source := object{"type": "base64", "media_type": "application/pdf", "data": file.Data}
		in.Documents = append(in.Documents, event.JSON(object{"type": "document", "title": file.Name, "source": source}))
	}
}

// isPlainPDF reports whether data is a PDF that is neither cut short nor encrypted.
func isPlainPDF(data []byte) bool {
	end := data[max(0, len(data)-1024):]
	return bytes.HasPrefix(data, []byte("%PDF-")) && bytes.Contains(end, []byte("%%EOF")) && !bytes.Contains(data, []byte("/Encrypt"))
}

// fallback is a message with PDFs, without them. It is sent in its place if the API refuses it.
type fallback struct {
	ID    string `json:"ID"`
	Input input  `json:"Input"`
}

// sendFallback reports whether a turn failed on a message with PDFs, and so goes on with their paths alone.
func (p *protocol) sendFallback(out agent.Sink, result gjson.Result, end agent.TurnEnd, covered []string) bool {
	f := p.Fallback
	if f == nil || !slices.Contains(covered, f.Input.UUID) {
		return false
	}
	p.Fallback = nil
	if end.Error == nil || end.Model != "" || len(covered) > 1 || p.Turn.Cancelling {
		return false
	}
	if p.Turn.APIError != "invalid_request" && result.Get("api_error_status").Int() != 400 && end.Error.Code != event.CodePromptTooLong {
		return false
	}
	notify(out, "The model did not take the attached PDF, and is given its path instead. "+end.Error.Message)
	p.Overflow = &overflow{UUID: f.Input.UUID, Replaced: true}
	f.Input.UUID = p.nextUUID()
	p.Pending = slices.Insert(p.Pending, 0, message{ID: f.ID, UUID: f.Input.UUID, Started: true})
	p.Unsent = slices.Insert(p.Unsent, 0, f.Input)
	p.Turn = turn{}
	p.takeBackSoon(out)
	return true
}
