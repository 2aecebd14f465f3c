#!/bin/sh
# The tests drive real programs. Install those that are missing from the system's packages, where that is
# permitted. Otherwise their tests skip, which fails under CI.
set -u

missing=""
for pair in redis-server:redis-server chromium:chromium promtool:prometheus openssl:openssl; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair##*:}"
done
[ -z "$missing" ] && exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo --non-interactive"
if command -v apt-get >/dev/null && $as_root apt-get update -qq; then
    for package in $missing; do
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$package" \
            >/dev/null || echo "*** COULD NOT INSTALL $package: its tests will be skipped. ***" >&2
    done
else
    echo "*** NOT INSTALLED:$missing. Their tests will be skipped. ***" >&2
fi
