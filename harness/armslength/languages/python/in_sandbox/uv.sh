#!/bin/sh
# uv, for an environment that is complete and a machine that is offline.
uv=/opt/packages/libexec/uv
options=/opt/packages/libexec/sync-options
if [ "${0##*/}" = uvx ]; then
    command -v "${1%%@*}" >/dev/null || exec $uv tool run "$@"
    tool=${1%%@*}
    shift
    exec "$tool" "$@"
fi
[ "$1" = sync ] || exec $uv "$@"
if [ ! -f $options ]; then
    echo "The project's dependencies are already installed in $VIRTUAL_ENV." >&2
    exit 0
fi
# A plain sync would resolve again, and remove the extras and tools that it was not asked for.
for argument; do
    shift
    case $argument in
        sync | --locked | --frozen | --exact | --inexact) ;;
        *) set -- "$@" "$argument" ;;
    esac
done
exec $uv sync --frozen --inexact --no-install-local $(cat $options) "$@"
