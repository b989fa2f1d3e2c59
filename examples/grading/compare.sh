#!/bin/sh
# Compares Claude Code and Codex on three small tasks. Further arguments go to `belay batch`.
set -eu
cd "$(dirname "$0")"
exec belay batch tasks.csv --copy --permission-mode accept_edits --arm claude --arm codex \
  --prompt 'Write solution.sh, a POSIX shell script that must {{task}}.' \
  --check-file 'try.sh={{try}}' --check 'test "$(sh try.sh)" = "$ITEM_EXPECTED"' "$@"
