# The steps of an install, which `javascript_ecosystem.py` puts together. $BEFORE is a date.
own=/opt/packages
managers=$own/managers

export npm_config_cache=/opt/cache/npm npm_config_logs_dir=/tmp/npm-logs npm_config_engine_strict=false
# Tests that run offline cannot use these downloads, and their hosts cannot be reached.
export PUPPETEER_SKIP_DOWNLOAD=1 PUPPETEER_SKIP_CHROMIUM_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0 \
    PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 ELECTRON_SKIP_BINARY_DOWNLOAD=1 SENTRYCLI_SKIP_DOWNLOAD=1 \
    CHROMEDRIVER_SKIP_DOWNLOAD=true HUSKY=0
export npm_config_fetch_retry_mintimeout=1000 npm_config_fetch_retry_maxtimeout=5000

printf "%s\n" "$SCOPE_REGISTRIES" >>"$HOME/.npmrc"

prefix=$(node -p 'path.resolve(process.execPath, "../..")')
if [ -d "$prefix/include/node" ]; then
    export npm_config_nodedir="$prefix" # or node-gyp would download these headers
fi
bundled_npm=$prefix/lib/node_modules/npm/bin/npm-cli.js
[ -f "$bundled_npm" ] || bundled_npm=$(readlink -f "$(command -v npm)")
mkdir -p $own/bin $managers/bin $own/tools/lib
ln -s "$bundled_npm" $managers/bin/npm
ln -s "${bundled_npm%/*}/npx-cli.js" $managers/bin/npx
for name in npm npx corepack; do
    ln -s ../sandboxed/manager_shim.sh $own/bin/$name
done

# From outside the project, whose settings may forbid npm.
add_globally() (
    cd / && node "$bundled_npm" install --global --force "$@"
)

# get_manager PROGRAM PACKAGE...: the first of the packages that runs on this Node.js.
get_manager() {
    program=$1
    shift
    [ -e $own/bin/"$program" ] || ln -s ../sandboxed/manager_shim.sh $own/bin/"$program"
    for package; do
        place=$managers/$program
        rm -rf "$place"
        (cd / && node "$bundled_npm" install --global --engine-strict --prefix "$place" "$package") ||
            continue
        if (cd / && "$place/bin/$program" --version); then
            ln -sf "$place"/bin/* $managers/bin/
            return
        fi
    done
    [ "$program" = npm ] && return
    echo "armslength: no version of $program could be installed for Node.js $(node --version)"
    return 1
}

# Yarn 1 fetches from the addresses in its lock file, whatever registry it is set to.
use_own_registry_in_yarn_lock() {
    sed -i -E "s#\"https?://registry\.(yarnpkg|npmjs)\.[a-z]+/#\"${npm_config_registry%/}/#" yarn.lock
}

delete_from_manifest() {
    node -e 'const manifest = require("./package.json");
for (const key of process.argv.slice(1)) delete manifest[key];
fs.writeFileSync("package.json", JSON.stringify(manifest, null, 2));' "$@"
}

run_module() {
    python3 -IBc 'import importlib, sys; sys.path.insert(0, sys.argv[1])
sys.exit(importlib.import_module("sandboxed." + sys.argv[2]).main(sys.argv[3:]))' $own "$@"
}

# install_with COMMAND COMMAND_WITHOUT_SCRIPTS
install_with() {
    run_module lock_addresses || true
    run_module missing_packages || true
    if until_none_is_missing "$1"; then
        run_module finish_install /workspace
    else
        # A script that cannot download a browser must not stop the tests that need none.
        until_none_is_missing "$2"
        run_module finish_install /workspace --scripts
    fi
    mkdir -p node_modules
}

until_none_is_missing() {
    until eval "$1" >/tmp/install.log 2>&1; do
        # npm's own logs name all the missing packages, and its output only the first.
        if ! run_module missing_packages /tmp/install.log "$npm_config_logs_dir"/*; then
            cat /tmp/install.log
            return 1
        fi
    done
    cat /tmp/install.log
}

add_tool() {
    add_globally --before="$BEFORE" "$1" || echo "Going on without $1."
}

# The project can import it, unless it has one of that name.
add_package() {
    place=$own/extra
    (cd / && node "$bundled_npm" install --global --prefix $place --before="$BEFORE" "$1")
    for added in $(cd $place/lib/node_modules && ls -d [!@]* @*/* 2>/dev/null); do
        mkdir -p "$(dirname "node_modules/$added")"
        [ -e "node_modules/$added" ] || ln -s "$place/lib/node_modules/$added" "node_modules/$added"
    done
}
