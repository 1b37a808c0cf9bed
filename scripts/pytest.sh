#!/bin/sh
# Runs pytest under the first Python that has it. The system's comes first: its packages are
# the ones that need-packages.sh installs.
export PYTHONDONTWRITEBYTECODE=1
for python in /usr/bin/python3 python3; do
    if "$python" -c 'import pytest' 2> /dev/null; then
        exec "$python" -m pytest -p no:cacheprovider -q -rsfE "$@"
    fi
done
echo "pytest is not installed" >&2
exit 1
