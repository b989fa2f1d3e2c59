# Takes a task from one prompt, through two agents and a conflict, to the main branch. The comments
# at the margin below are what it prints. It runs in the repository, with URL and WORKER set.

TOKEN=$(belay token)
api() { curl -sS --fail-with-body -H "Authorization: Bearer $TOKEN" "$URL/api/v1$1" "${@:2}"; }
post() { api "$1" -d "$(jq -n "${@:2}")"; }
ask() {
	local message
	message=$(post "/blocks/$1/messages" "$2" | jq -r .id)
	until api "/blocks/$1/messages/$message?wait=true" | jq -r '.result.text // empty' | grep .; do
		post "/blocks/$1/requests/$(api "/blocks/$1" | jq -r '.requests[0].request_id')" '{decision: "allow"}' >/dev/null
	done
}
start() {
	post /blocks --arg agent "$1" '{$agent, cwd: env.PWD, worker: env.WORKER, worktree: true, branch_hint: $agent}' | jq -r .id
}

digest=$(api /setup -G --data-urlencode "cwd=$PWD" -d "worker=$WORKER" | jq -r .digest)
post /setup/approve --arg digest "$digest" '{$digest, cwd: env.PWD, worker: env.WORKER}' >/dev/null
claude=$(start claude)
codex=$(start codex)
for id in "$claude" "$codex"; do
	ask "$id" '{text: "Make shipping free"}'
	api "/blocks/$id/diff?against=base" | jq -r '.files[].patch | split("\n") | map(select(test("^\\+\\w"))) | join(" ")'
done
# Free.
# +shipping = 0 +tax = 19
# Free.
# +shipping = 0 +tax = 19

post "/blocks/$claude/comments" '{path: "shop.conf", side: "old", line: 2, text: "Why not five?"}' | jq -r .quote
post "/blocks/$claude/comments" '{path: "shop.conf", line: 3, text: "Make it 21."}' | jq -r .quote
ask "$claude" '{comments: true}'
# shipping = 5
# tax = 19
# Changed.

printf 'currency = USD\nshipping = 7\n' >shop.conf
git commit -qm 'Sell in dollars' shop.conf
api "/blocks/$claude/merge" -X POST 2>/dev/null | jq -r .code || true
api "/blocks/$claude/update" -X POST | jq -c .conflicts
ask "$claude" '{text: "Resolve the conflict"}'
# conflict
# ["shop.conf"]
# Resolved.

post "/blocks/$claude/merge" '{message: "Ship for free"}' >/dev/null
git log -2 --format=%s
paste -s -d, shop.conf
# Ship for free
# Sell in dollars
# currency = USD,shipping = 0,tax = 21

api "/blocks/$claude" -X DELETE
api "/blocks/$codex" -X DELETE 2>/dev/null | jq -r .code || true
api "/blocks/$codex?worktree=discard" -X DELETE
git status --short
# unsaved_work
#  M README
