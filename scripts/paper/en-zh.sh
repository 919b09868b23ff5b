#!/usr/bin/env bash
# Every method of the paper on English and Chinese. recipe.sh gives the arguments.
OTHER=zh
source "$(dirname "$0")/recipe.sh"
main_table
