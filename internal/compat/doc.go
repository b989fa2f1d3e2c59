// Package compat tests the two promises to users: a program written against a
// release keeps working, and a data directory written by one opens whole.
//
// Each folder in testdata is a record of one release, and is never changed:
//
//	crashed.zip     a data directory after kill -9, and the repository that it works on
//	kept.zip        one whose --keep-agents worker holds output that no server has seen
//	memories.zip    what the release said of those two, and the requests that it accepted
//	openapi.json    its routes
//	tools.json      the schemas of its subagent tools
//	belay.toml      a config file with every key
//	surface.txt     its commands, flags, WebSocket frames, CSV columns and exported Go names
//
// To add one, with the real CLIs installed, run this and then set testkit.Release:
//
//	go test ./internal/compat -run TestRecord -record NAME -binary FILE -source DIR
package compat
