# Commits what is in a copy of the index, and only then stages the same in the real one.
# So a commit that is refused or cut leaves the staging as it was.
#
# Arguments: the copy, a file of pathspecs, and options for git commit.
copy=$1 pathspecs=$2
shift 2
before=$(git rev-parse --quiet --verify HEAD)

# Housekeeping in the background would be killed half-way when this ends.
GIT_INDEX_FILE=$copy git -c maintenance.auto=false -c gc.auto=0 commit --quiet "$@" &
trap 'kill $!' TERM
wait $!
status=$?
trap : TERM
wait

# A signal may have come once the commit was made, as during a post-commit hook.
if [ "$status" -gt 128 ] && [ "$(git rev-parse --quiet --verify HEAD)" != "$before" ]; then
	status=0
fi
if [ "$status" -eq 0 ]; then
	git reset --quiet --pathspec-from-file="$pathspecs" --pathspec-file-nul
fi
exit "$status"
