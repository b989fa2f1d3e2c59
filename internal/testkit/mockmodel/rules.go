package mockmodel

import (
	"bytes"
	"encoding/base64"
	"net/http"
)

const (
	// ContextBytes is how much text a conversation may hold.
	ContextBytes = 600_000
	// WrongKey is an API key that the service does not know.
	WrongKey = "made-up-and-wrong"
	// UnpaidKey is the API key of an account with no money left.
	UnpaidKey = "made-up-and-unpaid"
)

func (r Request) textBytes() (n int) {
	for _, part := range r.Parts {
		n += len(part.Text)
	}
	return n
}

// isPDF reports whether data, in base64, is a whole PDF with a page.
func isPDF(data string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(data)
	return isImage("application/pdf", data) && bytes.Contains(decoded, []byte("/Page")) && bytes.Contains(decoded, []byte("%%EOF"))
}

// isImage reports whether data, in base64, is of the type that it claims.
func isImage(mediaType, data string) bool {
	decoded, err := base64.StdEncoding.DecodeString(data)
	return err == nil && http.DetectContentType(decoded) == mediaType
}
