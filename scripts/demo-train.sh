#!/usr/bin/env bash
# Trains the tiny preset on the prose of the manual, and has it write some more.
source "$(dirname "$0")/common.sh"

text=$BUILD/demo-text.txt
run=$BUILD/demo-run

# Without the tables and the blocks of code.
awk '/^```/ { in_code = !in_code; next } !in_code && !/^\|/' README.md docs/*.md >"$text"

printf '\nA language model learns this manual from scratch, a byte at a time.\n'
"$BUILD/anekit" train --preset tiny --data "$text" --out "$run" --overwrite \
    --steps 900 --seq 128 --batch 3 --val-every 300 --val-tokens 4096
printf '\nIt goes on from "The ":\n'
"$BUILD/anekit" generate "$run" -p "The " -n 124 --temperature 0.5
