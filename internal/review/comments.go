package review

import (
	"context"

	"github.com/belay/belay/internal/comments"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/workspace"
)

// Comments returns a block's comments, oldest first, each where its lines are now.
func (d *Desk) Comments(ctx context.Context, blockID string) ([]comments.Comment, error) {
	list, err := comments.List(d.config.DB.Read, blockID)
	if err != nil {
		return nil, err
	}
	return list, d.follow(ctx, blockID, list)
}

// UnsentComments is Comments for those that no message carries.
func (d *Desk) UnsentComments(ctx context.Context, blockID string) ([]comments.Comment, error) {
	list, err := comments.Unsent(d.config.DB.Read, blockID)
	if err != nil {
		return nil, err
	}
	return list, d.follow(ctx, blockID, list)
}

// follow reads each file once. Where files cannot be read, as on a silent worker, the comments stay as they were made.
func (d *Desk) follow(ctx context.Context, blockID string, list []comments.Comment) error {
	_, tree, err := d.open(ctx, blockID)
	if err != nil {
		return err
	}
	type version struct {
		against workspace.Against
		side    workspace.Side
	}
	byVersion := map[version][]*comments.Comment{}
	for i, c := range list {
		on := version{c.Against, c.Side}
		byVersion[on] = append(byVersion[on], &list[i])
	}
	for on, some := range byVersion {
		files, err := tree.Files(ctx, on.against, on.side)
		if err == nil {
			err = followIn(ctx, files, some)
		}
		if err != nil {
			d.config.Log.Debug().Err(err).Str("block", blockID).Msg("its comments could not be checked against its files")
		}
	}
	return ctx.Err()
}

func followIn(ctx context.Context, files *workspace.Files, list []*comments.Comment) error {
	byPath := map[string][]*comments.Comment{}
	for _, c := range list {
		byPath[c.Path] = append(byPath[c.Path], c)
	}
	for path, onIt := range byPath {
		lines, err := files.Lines(ctx, path)
		if err != nil && !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Invalid) {
			return err
		}
		for _, c := range onIt {
			c.Follow(lines)
		}
	}
	return nil
}

// Comment stores a new comment, with the lines that it is about.
func (d *Desk) Comment(ctx context.Context, blockID string, draft comments.NewComment) (comments.Comment, error) {
	_, tree, err := d.open(ctx, blockID)
	if err != nil {
		return comments.Comment{}, err
	}
	if err := draft.Check(); err != nil {
		return comments.Comment{}, err
	}
	lines, err := tree.Lines(ctx, draft.Against, draft.Side, draft.Path)
	switch isMissing := fault.Is(err, fault.NotFound); {
	case isMissing && draft.Quote == nil:
		return comments.Comment{}, fault.Field("path", "%v", err)
	case err != nil && !isMissing:
		return comments.Comment{}, err
	}
	c, err := draft.On(lines)
	if err != nil {
		return comments.Comment{}, err
	}
	return c, d.config.DB.Write(func(tx *db.Tx) error { return comments.Add(tx, blockID, c) })
}

// Reword changes the text of a comment that has not been sent.
func (d *Desk) Reword(ctx context.Context, blockID, id, text string) (comments.Comment, error) {
	changed := make([]comments.Comment, 1)
	if err := d.config.DB.Write(func(tx *db.Tx) (err error) {
		if err := comments.Reword(tx, blockID, id, text); err != nil {
			return err
		}
		changed[0], err = comments.Get(tx, blockID, id)
		return err
	}); err != nil {
		return comments.Comment{}, err
	}
	err := d.follow(ctx, blockID, changed)
	return changed[0], err
}

// RemoveComment deletes a comment.
func (d *Desk) RemoveComment(blockID, id string) error {
	return d.config.DB.Write(func(tx *db.Tx) error { return comments.Remove(tx, blockID, id) })
}
