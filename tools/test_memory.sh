#!/usr/bin/env bash
# Runs the Python tests that reach unsafe code, with the extension and the generated kernels under AddressSanitizer.
# Usage: tools/test_memory.sh PYTHON [pytest arguments in place of the usual files]. It needs GCC on Linux.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
shift

# Python is not instrumented, so the run time is preloaded: GCC's, since Rust ships only a static one.
runtime=$(cc -print-file-name=libasan.so)
host=$(rustc -vV | sed -n 's/^host: //p')
built=$PWD/target/sanitized

# The dev profile also checks overflow, alignment and the preconditions of the standard library's unsafe functions.
RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=address -Zexternal-clangrt" PYO3_BUILD_EXTENSION_MODULE=1 \
    cargo build -p fusewise-python --features fusewise/address-sanitizer --target "$host" --target-dir "$built"
rm -rf "$built/fusewise"
cp -r python/fusewise "$built/"
rm -f "$built"/fusewise/_core*.so
cp "$built/$host/debug/lib_core.so" "$built/fusewise/_core.so"

sanitized() {
    # Python leaks by design, and the tests ask for absurd sizes on purpose.
    LD_PRELOAD=$runtime ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
        PYTHONPATH=$built FUSEWISE_CC="env -u LD_PRELOAD cc -fsanitize=address" "$python" "$@"
}

# The check can fail: a view that claims one element more than its pooled buffer has is caught, on each tier.
for tier in interpreter native; do
    report=$(sanitized -c "
import numpy, fusewise as np
beyond = numpy.lib.stride_tricks.as_strided(numpy.asarray(np.ones(100_000)), (100_001,))
with np.settings(tier='$tier'):
    print(np.asarray(beyond).sum() + (np.asarray(beyond) * 2).max())" 2>&1 || true)
    grep -q "AddressSanitizer: use-after-poison" <<<"$report" || { echo "an overrun went unseen: $report"; exit 1; }
done

[ $# -gt 0 ] || set -- tests/test_{random_programs,bands,convolution,extremes,fused,indexing,layouts,lazy_products}.py \
    tests/test_{products,protocols,shared_memory,small_arrays,sparse_matrices,sums,ufuncs,windows,concurrency}.py
# A report goes to the standard error stream as the process ends, so pytest must not capture that.
sanitized -m pytest --capture=sys "$@"
