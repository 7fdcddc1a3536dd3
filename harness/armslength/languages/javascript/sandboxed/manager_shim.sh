#!/bin/sh
# Stands for npm, npx, pnpm, yarn and corepack, each under its own name.
name=${0##*/}
real=/opt/packages/managers/bin/$name

if [ "$name" = corepack ]; then
    case $1 in
    npm | npx | pnpm | yarn) exec "$@" ;;
    *) exit 0 ;; # the project's package manager is already there
    esac
fi

# Offline, a plain install can add nothing, and `npm ci` would first delete all that is there.
only_installs() {
    verb=
    for word; do
        case $word in
        -h | --help | -v | --version | --lockfile-only | --package-lock-only) return 1 ;;
        -*) ;;
        install | i | ci | clean-install) verb=$word ;;
        *) return 1 ;;
        esac
    done
    [ -n "$verb" ] || [ "$name" = yarn ]
}
if [ "$npm_config_offline" = true ] && [ "$name" != npx ] && only_installs "$@"; then
    echo "The lock file's dependencies are already installed. There is no network to add others."
    [ ! -e /opt/packages/left-out ] || echo "Not in the registry: $(cat /opt/packages/left-out)"
    exit 0
fi

if [ "$name" = pnpm ]; then
    # Here, since npm warns of settings that it does not know. pnpm 11 changed their prefix.
    for prefix in npm_config pnpm_config; do
        export "${prefix}_manage_package_manager_versions=false" "${prefix}_pm_on_fail=ignore" \
            "${prefix}_package_manager_strict=false" "${prefix}_verify_deps_before_run=false"
    done
    export pnpm_config_offline="${npm_config_offline:-false}"
    export pnpm_config_registry="$npm_config_registry"
    [ -n "$pnpm_config_registry" ] || unset pnpm_config_registry
fi
if [ "$name" = yarn ] && [ "$npm_config_offline" = true ] && [ -z "$YARN_NODE_LINKER" ]; then
    exec "$real" --offline "$@" # Yarn 1 has no variable for it
fi
exec "$real" "$@"
