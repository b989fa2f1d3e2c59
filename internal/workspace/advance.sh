# Moves the branch that is checked out here, and its files with it. This is a script
# because it must reach its end when the server dies, which sends it SIGTERM.
#
# Moving the ref is the point of no return. Until then nothing has changed. If the script is
# killed afterwards, its lock and its copy of the index stay, and Manager.FinishAdvance knows them.
#
# Arguments: the index, the ref, its old and new commits, and a line for the reflog.
index=$1 ref=$2 old=$3 new=$4 reason=$5
copy=$index.belay

on_copy() { GIT_INDEX_FILE=$copy git -c core.hooksPath=/dev/null -c core.fsmonitor= "$@"; }
switch_files() { on_copy read-tree --no-recurse-submodules -m -u "$@" "$old" "$new"; }
give_up() {
	rm -f "$copy" "$index.lock"
	exit 1
}

cut=
trap 'cut=yes' TERM
if ! (set -C && echo "belay $new" >"$index.lock") 2>/dev/null; then
	echo "Another git is at work there. If none is, remove $index.lock."
	exit 1
fi
[ "$(git symbolic-ref --quiet HEAD)" = "$ref" ] || give_up
cp -p "$index" "$copy" || give_up
on_copy update-index -q --refresh
switch_files --dry-run || give_up
[ -z "$cut" ] || give_up

# Only this step can be cut, since it runs the person's reference-transaction hook.
git update-ref -m "$reason" "$ref" "$new" "$old" &
trap 'kill $!' TERM
wait
trap : TERM
wait
[ "$(git rev-parse "$ref")" = "$new" ] || give_up

switch_files && mv "$copy" "$index" && rm "$index.lock"
