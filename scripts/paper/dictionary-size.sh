#!/usr/bin/env bash
# AT with a quarter, a half, three quarters and all of the dictionary's headwords, each set within the next.
# The first argument is the language paired with English; recipe.sh gives the rest.
OTHER=${1:?usage: $0 LANG CORPUS_FOLDER DICTIONARY OUTPUT [flags...]}
shift
source "$(dirname "$0")/recipe.sh"
mkdir -p "$output"
anchored-nmt dictionary convert "$dictionary" --langs en "$OTHER" >"$output/whole.tsv"
for quarters in 1 2 3 4; do
  dictionary=$output/quarters-$quarters.tsv
  awk -F '\t' -v kept="$quarters" '!($1 in part) { part[$1] = count++ % 4 } part[$1] < kept' "$output/whole.tsv" >"$dictionary"
  experiment "quarters-$quarters" --method at
done
