# Sourced by each recipe, after it has set OTHER to the language paired with English.
#
#   RECIPE CORPUS_FOLDER DICTIONARY OUTPUT [anchored-nmt train flags...]
#
# CORPUS_FOLDER holds mono.LANG and test.LANG, plain or .gz. DICTIONARY leads from English. The flags come last, so
# they can override the paper's size and budget: --size tiny --updates 1000 runs on a laptop.
set -euo pipefail
if (($# < 3)); then
  echo "usage: $0 CORPUS_FOLDER DICTIONARY OUTPUT [anchored-nmt train flags...]" >&2
  exit 2
fi
corpus=$1 dictionary=$2 output=$3
shift 3
user_flags=("$@")
fairseq_flags=()

text() { if [[ -e $corpus/$1 ]]; then echo "$corpus/$1"; else echo "$corpus/$1.gz"; fi; }

# experiment NAME FLAGS...: train, and print a line of lower-cased test BLEU for each direction served.
# The output is the method's own, so a failed network is not scored by its fallback.
experiment() {
  local run=$output/$1 name=$1 engine=network from to
  shift
  if [[ " $* " == *" --method word-by-word "* ]]; then engine=word-by-word; fi
  anchored-nmt train "$(text mono.en)" "$(text "mono.$OTHER")" --langs en "$OTHER" --dictionary "$dictionary" \
    --output "$run" --size paper "$@" ${user_flags[@]+"${user_flags[@]}"} -- ${fairseq_flags[@]+"${fairseq_flags[@]}"}
  for from in en "$OTHER"; do
    if [[ $from == en ]]; then to=$OTHER; else to=en; fi
    if [[ $to == en && " $* " == *" --method at "* ]]; then continue; fi
    gzip -cdf <"$(text "test.$from")" | anchored-nmt translate "$run" --to "$to" --engine "$engine" >"$run/test.$to"
    printf '%s\t%s\t' "$name" "$from-$to"
    sacrebleu "$(text "test.$to")" --input "$run/test.$to" --language-pair "$from-$to" --lowercase --score-only
  done
}

main_table() {
  local method
  for method in word-by-word unmt unmt-uwet unmt-swet at bi-view; do
    experiment "$method" --method "$method"
  done
  experiment xlm-unmt --method unmt --pretrain mlm --size paper-large
  experiment acp-at --method at --pretrain acp --size paper-large
  experiment acp-bi-view --method bi-view --pretrain acp --size paper-large
}
