#!/usr/bin/env bash
# AT with the real dictionary, and with one induced from the embeddings of a run that never saw it.
# The first argument is the language paired with English; recipe.sh gives the rest.
OTHER=${1:?usage: $0 LANG CORPUS_FOLDER DICTIONARY OUTPUT [flags...]}
shift
source "$(dirname "$0")/recipe.sh"
experiment real --method at
experiment unmt-uwet --method unmt-uwet
dictionary=$output/induced.tsv
anchored-nmt analyze induce "$output/unmt-uwet" >"$dictionary"
experiment induced --method at
