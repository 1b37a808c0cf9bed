#!/bin/sh
# usage: demo.sh BUILD
# Fuzzes the example FTP server, whose faults are planted. Succeeds when some are found.
set -eu
build=${1:?usage: demo.sh BUILD}
out=$build/demo
rm -rf "$out"

set -- "$build/nearmiss" fuzz ftp -o "$out" -t 10s --set user=fuzz --set password=fuzz \
    -- "$build/examples/ftp" --model fork
printf '%s\n\n' "$*"
status=0
"$@" || status=$?

# Exit status 1 means confirmed findings.
case $status in
0)
    echo "The demo found none of the planted faults." >&2
    exit 1 ;;
1) ;;
*) exit "$status" ;;
esac

set -- "$out"/findings/*/
cat <<TEXT

Every one of those faults was planted; examples/README.md lists them. Next:
    cat ${1}report.txt
    $build/nearmiss replay ${1}case
    open $out/report.html in a browser
TEXT
