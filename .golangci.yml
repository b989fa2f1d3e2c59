version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    # The order of the packages is checked by cmd/server/layers_test.go.
    depguard:
      rules:
        websocket:
          files: ["!${base-path}/ws/**", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - { pkg: nhooyr.io/websocket, desc: only ws speaks the WebSocket protocol }
        drivers:
          files: ["!${base-path}/internal/agent/**", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - { pkg: github.com/belay/belay/internal/agent/claude, desc: only internal/agent knows a particular CLI }
            - { pkg: github.com/belay/belay/internal/agent/codex, desc: only internal/agent knows a particular CLI }
            - { pkg: github.com/belay/belay/internal/agent/pi, desc: only internal/agent knows a particular CLI }
            - { pkg: github.com/belay/belay/internal/agent/acp, desc: only internal/agent knows a particular CLI }
        # The two kinds of owner share no teardown.
        runs:
          files: ["${base-path}/internal/{oneshot,batches}/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/persistent
        workspace:
          files: ["${base-path}/internal/workspace/**"]
          deny:
            - { pkg: github.com/belay/belay/blocks, desc: only internal/placement joins blocks to workspaces }
  exclusions:
    presets: [std-error-handling]
    rules:
      # The module is deprecated only for having moved.
      - linters: [staticcheck]
        text: "SA1019.*(websocket|coder)"
      # These are kept for programs that use them. A test makes a write fail with one, and reads changes with the other.
      - linters: [staticcheck]
        path: _test\.go
        text: "SA1019.*(Observe|Take)\\b"
      # A method that implements an interface is documented there.
      - linters: [revive]
        text: "exported: exported method"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/belay/belay]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
