# What the commands in a folder's `expected` may use. A tool that fails gives a status that no case expects.
set -o pipefail

# build FILE CPU [FLAGS]: makes FILE.hsaco of OpenCL C or LLVM IR.
build() {
    local file=$1 cpu=$2
    shift 2
    if [[ $file == *.cl ]]; then
        clang-22 -target amdgcn-amd-amdhsa -mcpu="$cpu" -nogpulib -O2 "$@" "$file" -o "$file.hsaco"
    else
        "${LLC:-llc-22}" -mtriple=amdgcn-amd-amdhsa -mcpu="$cpu" -filetype=obj "$@" "$file" -o "$file.o" &&
            ld.lld-22 -shared "$file.o" -o "$file.hsaco"
    fi || exit 99
}

# stores WORDS COMMAND...: whether the first buffer of a `wavecheck run` starts with these words.
stores() {
    "${@:2}" --json | python3 -c '
import json, sys
words = [int(word, 0) for word in sys.argv[1].split(",")]
sys.exit(json.load(sys.stdin)["buffers"][0]["values"][:len(words)] != words)' "$1"
}

# says TEXT COMMAND...: the command's status if it prints this text, on either stream.
says() {
    local output status=0
    output=$("${@:2}" 2>&1) || status=$?
    [[ $output == *"$1"* ]] || { echo "$output" >&2; exit 98; }
    return $status
}
