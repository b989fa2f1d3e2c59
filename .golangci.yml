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
        # Imports point down the table in docs/architecture.md: each floor is denied those above it.
        edge:
          files: ["${base-path}/api/**", "${base-path}/ws/**", "${base-path}/web/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
        use-cases:
          files: ["${base-path}/internal/engine/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
        owners:
          files: ["${base-path}/internal/delegate/**", "${base-path}/persistent/**", "${base-path}/internal/oneshot/**", "${base-path}/sessionrecovery/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
            - pkg: github.com/belay/belay/internal/engine
        shared-work:
          files: ["${base-path}/internal/turn/**", "${base-path}/internal/history/**", "${base-path}/internal/workspace/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
            - pkg: github.com/belay/belay/internal/engine
            - pkg: github.com/belay/belay/internal/delegate
            - pkg: github.com/belay/belay/persistent
            - pkg: github.com/belay/belay/internal/oneshot
            - pkg: github.com/belay/belay/sessionrecovery
        storage:
          files: ["${base-path}/internal/usage/**", "${base-path}/blocks/**", "${base-path}/filestore/**", "${base-path}/internal/db/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
            - pkg: github.com/belay/belay/internal/engine
            - pkg: github.com/belay/belay/internal/delegate
            - pkg: github.com/belay/belay/persistent
            - pkg: github.com/belay/belay/internal/oneshot
            - pkg: github.com/belay/belay/sessionrecovery
            - pkg: github.com/belay/belay/internal/turn
            - pkg: github.com/belay/belay/internal/history
            - pkg: github.com/belay/belay/internal/workspace
        outside:
          files: ["${base-path}/internal/agent/**", "${base-path}/internal/cluster/**", "${base-path}/internal/proc/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
            - pkg: github.com/belay/belay/internal/engine
            - pkg: github.com/belay/belay/internal/delegate
            - pkg: github.com/belay/belay/persistent
            - pkg: github.com/belay/belay/internal/oneshot
            - pkg: github.com/belay/belay/sessionrecovery
            - pkg: github.com/belay/belay/internal/turn
            - pkg: github.com/belay/belay/internal/history
            - pkg: github.com/belay/belay/internal/workspace
            - pkg: github.com/belay/belay/internal/usage
            - pkg: github.com/belay/belay/blocks
            - pkg: github.com/belay/belay/filestore
            - pkg: github.com/belay/belay/internal/db
        ground:
          files: ["${base-path}/internal/sched/**", "${base-path}/internal/config/**", "${base-path}/internal/event/**", "${base-path}/internal/fault/**", "${base-path}/internal/batchfile/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
            - pkg: github.com/belay/belay/internal/engine
            - pkg: github.com/belay/belay/internal/delegate
            - pkg: github.com/belay/belay/persistent
            - pkg: github.com/belay/belay/internal/oneshot
            - pkg: github.com/belay/belay/sessionrecovery
            - pkg: github.com/belay/belay/internal/turn
            - pkg: github.com/belay/belay/internal/history
            - pkg: github.com/belay/belay/internal/workspace
            - pkg: github.com/belay/belay/internal/usage
            - pkg: github.com/belay/belay/blocks
            - pkg: github.com/belay/belay/filestore
            - pkg: github.com/belay/belay/internal/db
            - pkg: github.com/belay/belay/internal/agent
            - pkg: github.com/belay/belay/internal/cluster
            - pkg: github.com/belay/belay/internal/proc
        # The two kinds of owner share no teardown.
        runs:
          files: ["${base-path}/internal/oneshot/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/persistent
  exclusions:
    presets: [std-error-handling]
    rules:
      # The module is deprecated only for having moved.
      - linters: [staticcheck]
        text: "SA1019.*(websocket|coder)"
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
