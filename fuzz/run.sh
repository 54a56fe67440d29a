#!/bin/sh
# fuzz/run.sh BUILD SECONDS [NAME...]
#
# Runs fuzz targets one after another, each for SECONDS. They start from the tests' files and the
# docs' expressions. What they learn, and any input that fails, stays in BUILD/fuzz/NAME/.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
seconds=$2
shift 2
[ $# -gt 0 ] || set -- operations npy_header expression pickle safetensors zip

seed() {
    files=$root/tests/data/files
    case $1 in
    npy_header) cp "$files"/*.npy . ;;
    pickle) cp "$files"/*.pickles "$files"/*.pkl "$files"/objects.npy . ;;
    safetensors) cp "$files"/*.safetensors . ;;
    operations) gzip -nc "$root"/tests/data/values.txt | split -b 512 -a 3 - seed_ ;; # as noise
    zip) (cd "$files" && cp ./*.npz views.pt deflated.pt model.pt tpu.pt foreign.pt "$OLDPWD") ;;
    expression)
        {
            sed -n "s/^\$ stridewise [a-z -]*'\([^']*\)'.*/\1/p" "$root"/docs/*.md "$root"/docs/*/*.md
            sed -n 's/^ *check[a-z_]*("\([^"\\]*\)".*/\1/p' "$root"/tests/cli/*.c
        } | split -l 1 -a 3 - seed_
        ;;
    esac
}

for name; do
    mkdir -p "$build/fuzz/$name/corpus"
    cd "$build/fuzz/$name/corpus"
    seed "$name"
    cd ..
    longest=4096
    [ "$name" != pickle ] || longest=6144 # A seed that is cut would end before its calls.
    "$build/fuzz/fuzz_$name" corpus -max_total_time="$seconds" -max_len=$longest -timeout=120 \
        >log 2>&1 || {
        tail -n 60 log
        exit 1
    }
    echo "fuzz_$name: $(tail -n 1 log)"
done
