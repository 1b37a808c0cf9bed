#!/bin/bash
# usage: lint.sh BUILD [FILE...]
# Checks the files, or all of them. BUILD holds a compile_commands.json that includes the tests.
set -euo pipefail
build=$1
shift
if [ $# -gt 0 ]; then
    files=("$@")
else
    mapfile -t files < <(git ls-files -co --exclude-standard)
fi

# matching PATTERN COMMAND...: runs the command on the files whose paths match, on every core.
failed=0
matching() {
    local pattern=$1
    shift
    { printf '%s\n' "${files[@]}" | grep -E "$pattern" | grep -vE '^tests/(fuzz/seeds|fixtures)/' || true; } |
        xargs -d '\n' -r -n "${batch:-1000}" -P "$(nproc)" "$@" || failed=1
}

matching '\.[ch]$' clang-format --dry-run --Werror
matching '\.(sh|bash)$|^\.ci/run$' shellcheck -x
matching '\.py$' flake8
matching '\.css$' scripts/lint_css.py
matching '^(src|bench|scripts|examples|packaging)/.*\.py$' mypy --strict --cache-dir "$build/mypy"
batch=4 matching '\.c$' clang-tidy --quiet -p "$build" --extra-arg=-fno-caret-diagnostics \
    --extra-arg=-Xclang --extra-arg=-analyzer-config \
    --extra-arg=-Xclang --extra-arg=max-nodes=15000
exit "$failed"
