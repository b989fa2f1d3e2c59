package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"syscall"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const problemType = "application/problem+json"

// problem is an error as RFC 9457 has it.
type problem struct {
	Title  string   `json:"title"`
	Status int      `json:"status"`
	Code   string   `json:"code" doc:"Stable, for programs."`
	Detail string   `json:"detail" doc:"The cause, and the field if one is at fault."`
	Files  []string `json:"files,omitempty" doc:"With the code conflict: the files at fault."`
}

func newProblem(status int, code, detail string) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Code: code, Detail: event.Clip(detail, 2048)}
}

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func (p *problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(event.JSON(p), '\n'))
}

func writeError(w http.ResponseWriter, err error) { problemFor(err).write(w) }

// problemFor is the one place where an error becomes an HTTP status.
func problemFor(err error) *problem {
	if errors.Is(err, proc.ErrUnreachable) {
		return newProblem(http.StatusServiceUnavailable, event.ReasonWorkerSilent, err.Error())
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return newProblem(http.StatusServiceUnavailable, "out_of_descriptors", "the server has too many open files")
	}
	if errors.Is(err, bodies.ErrTimeout) {
		return newProblem(http.StatusRequestTimeout, "timeout", err.Error())
	}
	known, ok := errors.AsType[*fault.Error](db.Explain(err))
	if !ok {
		return newProblem(http.StatusInternalServerError, "internal", "the server failed; its log says why")
	}
	p := newProblem(map[fault.Kind]int{
		fault.Malformed:    http.StatusBadRequest,
		fault.Unauthorized: http.StatusUnauthorized,
		fault.Forbidden:    http.StatusForbidden,
		fault.NotFound:     http.StatusNotFound,
		fault.Conflict:     http.StatusConflict,
		fault.TooLarge:     http.StatusRequestEntityTooLarge,
		fault.Invalid:      http.StatusUnprocessableEntity,
		fault.Unavailable:  http.StatusServiceUnavailable,
		fault.StorageFull:  http.StatusInsufficientStorage,
	}[known.Kind], known.Code, known.Detail)
	p.Files = known.Files
	return p
}

// restateProblem gives huma's own errors our shape. It leaves out the values
// that huma would echo, which may be secrets.
func restateProblem(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	code := cmp.Or(map[int]string{
		http.StatusBadRequest:            "malformed",
		http.StatusRequestTimeout:        "timeout",
		http.StatusRequestEntityTooLarge: "too_large",
		http.StatusUnprocessableEntity:   "invalid_value",
	}[model.Status], "internal")

	var causes []string
	for _, cause := range model.Errors {
		if cause == nil || code == "internal" {
			continue
		}
		_, field, _ := strings.Cut(cause.Location, ".")
		if cause.Message == "unexpected property" {
			code, cause.Message = "unknown_field", "unknown field"
		}
		causes = append(causes, cmp.Or(field, cause.Location)+": "+cause.Message)
	}
	return newProblem(model.Status, code, cmp.Or(strings.Join(causes, "; "), model.Detail)), nil
}
