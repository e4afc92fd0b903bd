#!/usr/bin/env bash
# Other platforms, from an x86-64 Linux machine.
#   cross.sh check           type-checks every crate for Arm Linux, macOS and Windows
#   cross.sh arm [FILTER]    checks every crate for Arm Linux, and runs the tests of the CPU's loops under QEMU
set -euo pipefail
cd "$(dirname "$0")/.."

ARM=aarch64-unknown-linux-gnu
TARGETS=("$ARM" aarch64-apple-darwin x86_64-pc-windows-msvc)

export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}/cross"
# The bindings are checked against a version of Python, with no interpreter.
export PYO3_CROSS_PYTHON_VERSION=${PYO3_CROSS_PYTHON_VERSION:-3.11} PYO3_BUILD_EXTENSION_MODULE=1

check() {
    for target in "$@"; do
        [ -d "$(rustc --print target-libdir --target "$target")" ] || rustup target add "$target"
    done
    cargo check --locked --workspace "${@/#/--target=}"
}

case "${1:-}" in
check)
    check "${TARGETS[@]}"
    ;;
arm)
    if ! command -v qemu-aarch64 >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null; then
        echo "On Debian, run: apt-get install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross" >&2
        exit 1
    fi
    check "$ARM"
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu"
    # The emulated tests call the cross compiler, so the NEON code that we render is run too.
    export FUSEWISE_TEST_CC=aarch64-linux-gnu-gcc
    cargo test --locked --target "$ARM" --tests -p fusewise-ops -p fusewise-backends -p fusewise-matrix -- "${@:2}"
    ;;
*)
    echo "usage: $0 check | arm [FILTER]" >&2
    exit 2
    ;;
esac
