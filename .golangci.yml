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
        # Imports point down the table in docs/architecture.md: a floor is denied to all those below it.
        entry:
          files:
            - "${base-path}/{api,ws,web,persistent,sessionrecovery,blocks,filestore}/**"
            - "${base-path}/internal/{metrics,engine,review,delegate,rewind,batches,oneshot,comments,placement,gate,turn,turnfiles,snapshot,setup,grading,history,webhooks,workers,workspace,batchfile,runspec,rules,usage,limits,fact,db,agent,cluster,proc,sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/internal/cli
            - pkg: github.com/belay/belay/internal/core
        edge:
          files:
            - "${base-path}/{persistent,sessionrecovery,blocks,filestore}/**"
            - "${base-path}/internal/{engine,review,delegate,rewind,batches,oneshot,comments,placement,gate,turn,turnfiles,snapshot,setup,grading,history,webhooks,workers,workspace,batchfile,runspec,rules,usage,limits,fact,db,agent,cluster,proc,sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/api
            - pkg: github.com/belay/belay/ws
            - pkg: github.com/belay/belay/web
            - pkg: github.com/belay/belay/internal/metrics
        use-cases:
          files:
            - "${base-path}/{persistent,sessionrecovery,blocks,filestore}/**"
            - "${base-path}/internal/{review,delegate,rewind,batches,oneshot,comments,placement,gate,turn,turnfiles,snapshot,setup,grading,history,webhooks,workers,workspace,batchfile,runspec,rules,usage,limits,fact,db,agent,cluster,proc,sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/internal/engine
        owners:
          files:
            - "${base-path}/{blocks,filestore}/**"
            - "${base-path}/internal/{comments,placement,gate,turn,turnfiles,snapshot,setup,grading,history,webhooks,workers,workspace,batchfile,runspec,rules,usage,limits,fact,db,agent,cluster,proc,sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/internal/review
            - pkg: github.com/belay/belay/internal/delegate
            - pkg: github.com/belay/belay/persistent
            - pkg: github.com/belay/belay/internal/oneshot
            - pkg: github.com/belay/belay/internal/rewind
            - pkg: github.com/belay/belay/internal/batches
            - pkg: github.com/belay/belay/sessionrecovery
        shared-work:
          files:
            - "${base-path}/{blocks,filestore}/**"
            - "${base-path}/internal/{rules,usage,limits,fact,db,agent,cluster,proc,sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/internal/turn
            - pkg: github.com/belay/belay/internal/snapshot
            - pkg: github.com/belay/belay/internal/comments
            - pkg: github.com/belay/belay/internal/gate
            - pkg: github.com/belay/belay/internal/setup
            - pkg: github.com/belay/belay/internal/grading
            - pkg: github.com/belay/belay/internal/placement
            - pkg: github.com/belay/belay/internal/history
            - pkg: github.com/belay/belay/internal/webhooks
            - pkg: github.com/belay/belay/internal/workers
            - pkg: github.com/belay/belay/internal/workspace
            - pkg: github.com/belay/belay/internal/batchfile
            - pkg: github.com/belay/belay/internal/runspec
        storage:
          files:
            - "${base-path}/internal/{agent,cluster,proc,sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/internal/usage
            - pkg: github.com/belay/belay/internal/rules
            - pkg: github.com/belay/belay/internal/limits
            - pkg: github.com/belay/belay/blocks
            - pkg: github.com/belay/belay/filestore
            - pkg: github.com/belay/belay/internal/fact
            - pkg: github.com/belay/belay/internal/db
        outside:
          files:
            - "${base-path}/internal/{sched,stats,config,event,fault,wake,bodies}/**"
            - "!$test"
          deny:
            - pkg: github.com/belay/belay/internal/agent
            - pkg: github.com/belay/belay/internal/cluster
            - pkg: github.com/belay/belay/internal/proc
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
      # An observer, which is kept for programs that use it, is how a test makes a write fail.
      - linters: [staticcheck]
        path: _test\.go
        text: "SA1019.*Observe"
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
