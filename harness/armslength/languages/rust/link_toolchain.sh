# Links a real toolchain's programs into /opt/packages/bin. $1 is the channel that the project pins.
# An image has rustup's proxies, which would go online in a trial, and lacks clippy and rustfmt.
cd /
sysroot=$(rustc --print sysroot)
version=$(rustc --version | cut -d ' ' -f 2)
case $1 in "" | stable) wanted=$version ;; *) wanted=$1 ;; esac
case $version in "$wanted" | "$wanted".*) is_wanted=yes ;; *) is_wanted= ;; esac

if command -v rustup >/dev/null && ! { [ "$is_wanted" ] && [ -x "$sysroot/bin/cargo-clippy" ]; }; then
    export RUSTUP_HOME=/opt/cache/rustup
    if rustup toolchain install "$wanted" --no-self-update --profile minimal -c clippy -c rustfmt; then
        cp -a "$(rustup run "$wanted" rustc --print sysroot)" /opt/packages/toolchain
        sysroot=/opt/packages/toolchain
    fi
fi

mkdir -p /opt/packages/bin
for program in cargo rustc rustdoc rustfmt cargo-fmt cargo-clippy clippy-driver; do
    if [ -x "$sysroot/bin/$program" ]; then
        ln -s "$sysroot/bin/$program" /opt/packages/bin/
    fi
done
