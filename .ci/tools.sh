# shellcheck shell=bash
# Sourced from the repository's root. Puts the Python tools of requirements.txt on PATH, and installs them if need be.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/shoal-ci/tools
if ! cmp -s .ci/requirements.txt "$tools/installed.txt" || ! "$tools/bin/python" -c '' 2>/dev/null; then
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check --requirement .ci/requirements.txt
    cp .ci/requirements.txt "$tools/installed.txt"
fi
export PATH=$tools/bin:$PATH
