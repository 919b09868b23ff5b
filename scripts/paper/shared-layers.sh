#!/usr/bin/env bash
# AT with four layers, of which none to all are shared between the languages.
# The first argument is the language paired with English; recipe.sh gives the rest.
OTHER=${1:?usage: $0 LANG CORPUS_FOLDER DICTIONARY OUTPUT [flags...]}
shift
source "$(dirname "$0")/recipe.sh"
for shared in 0 1 2 3 4; do
  fairseq_flags=(--encoder-layers 4 --decoder-layers 4 --shared-encoder-layers "$shared" --shared-decoder-layers "$shared")
  experiment "shared-$shared" --method at
done
