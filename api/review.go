package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/belay/belay/internal/comments"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/workspace"
)

// DiffChoice is embedded in the input of a route that is about one of a block's diffs.
type DiffChoice struct {
	BlockPath
	Against workspace.Against `query:"against" enum:"start,base" doc:"start, the default, is since the block began. base is what merging its worktree would bring."`
	Turn    int64             `query:"turn" minimum:"1" doc:"Instead, what this turn changed. base is then empty."`
}

type diffQuery struct {
	DiffChoice
	Paths   []string `query:"path,explode" maxItems:"100" doc:"Only these files. Give both names of one that was renamed."`
	Patches bool     `query:"patches" default:"true" doc:"false leaves every patch empty."`
}

type linesQuery struct {
	DiffChoice
	Path string         `query:"path" required:"true" maxLength:"4096"`
	Side workspace.Side `query:"side" enum:"old,new" default:"new"`
	From int            `query:"from" minimum:"1" default:"1"`
	To   int            `query:"to" minimum:"1" doc:"The last line that is wanted. By default, the file's last."`
}

type fileLines struct {
	From  int      `json:"from" doc:"The number of the first."`
	Lines []string `json:"lines" nullable:"false" doc:"Without their endings."`
	Total int      `json:"total" doc:"How many the file has."`
}

// CommentPath is embedded in the input of a route that is about one comment.
type CommentPath struct {
	BlockPath
	CommentID string `path:"cid"`
}

type commentEdit struct {
	Text string `json:"text" maxLength:"10000"`
}

type editedComment struct {
	CommentPath
	Body commentEdit
}

type commentList struct {
	Comments []comments.Comment `json:"comments"`
}

func (s *server) reviewRoutes() {
	handle(s, route{id: "getDiff", method: http.MethodGet, path: "/blocks/{id}/diff", summary: "Get the working tree's changes"}, s.diff)

	handle(s, route{id: "getLines", method: http.MethodGet, path: "/blocks/{id}/diff/lines", summary: "Get a file's lines on one side of the diff"}, s.lines)

	handle(s, route{id: "getGit", method: http.MethodGet, path: "/blocks/{id}/git", summary: "Say how the block's branch stands towards its base"},
		func(ctx context.Context, in *BlockPath) (*reply[workspace.GitStatus], error) {
			return replyWith(s.Review.Status(ctx, in.ID))
		})

	handle(s, route{id: "listComments", method: http.MethodGet, path: "/blocks/{id}/comments", summary: "List the comments on the block's diff, oldest first"},
		func(ctx context.Context, in *BlockPath) (*reply[commentList], error) {
			list, err := s.Review.Comments(ctx, in.ID)
			return replyWith(commentList{list}, err)
		})

	handle(s, route{id: "addComment", method: http.MethodPost, path: "/blocks/{id}/comments", summary: "Comment on a line or a range", status: http.StatusCreated},
		func(ctx context.Context, in *toBlock[comments.NewComment]) (*reply[comments.Comment], error) {
			return replyWith(s.Review.Comment(ctx, in.ID, in.Body))
		})

	handle(s, route{id: "editComment", method: http.MethodPatch, path: "/blocks/{id}/comments/{cid}", summary: "Reword a comment that has not been sent"},
		func(ctx context.Context, in *editedComment) (*reply[comments.Comment], error) {
			return replyWith(s.Review.Reword(ctx, in.ID, in.CommentID, in.Body.Text))
		})

	handle(s, route{id: "deleteComment", method: http.MethodDelete, path: "/blocks/{id}/comments/{cid}", summary: "Delete a comment"},
		func(_ context.Context, in *CommentPath) (*struct{}, error) {
			return nil, s.Review.RemoveComment(in.ID, in.CommentID)
		})
}

func (s *server) diff(ctx context.Context, in *diffQuery) (*reply[workspace.Diff], error) {
	diff, err := s.chosenDiff(ctx, in)
	if !in.Patches {
		for i := range diff.Files {
			diff.Files[i].Patch = ""
		}
	}
	return replyWith(diff, err)
}

func (s *server) lines(ctx context.Context, in *linesQuery) (*reply[fileLines], error) {
	if in.To != 0 && in.To < in.From {
		return nil, fault.Field("to", "it is before from")
	}
	all, err := s.chosenLines(ctx, in)
	end := min(cmp.Or(in.To, len(all)), len(all))
	return replyWith(fileLines{From: in.From, Lines: all[min(in.From-1, end):end], Total: len(all)}, err)
}

func (s *server) turnChange(ctx context.Context, in DiffChoice) (workspace.Trees, error) {
	if in.Against != "" {
		return workspace.Trees{}, fault.Field("against", "a turn is compared with its own beginning")
	}
	return s.Engine.TurnChange(ctx, in.ID, in.Turn)
}

func (s *server) chosenDiff(ctx context.Context, in *diffQuery) (workspace.Diff, error) {
	if in.Turn == 0 {
		return s.Review.Diff(ctx, in.ID, in.Against, in.Paths)
	}
	change, err := s.turnChange(ctx, in.DiffChoice)
	if err != nil {
		return workspace.Diff{}, err
	}
	return change.Diff(ctx, in.Paths...)
}

func (s *server) chosenLines(ctx context.Context, in *linesQuery) ([]string, error) {
	if in.Turn == 0 {
		return s.Review.Lines(ctx, in.ID, in.Against, in.Side, in.Path)
	}
	change, err := s.turnChange(ctx, in.DiffChoice)
	if err != nil {
		return nil, err
	}
	return change.Lines(ctx, in.Side, in.Path)
}
