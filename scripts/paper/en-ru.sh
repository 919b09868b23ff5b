#!/usr/bin/env bash
# Every method of the paper on English and Russian. recipe.sh gives the arguments.
OTHER=ru
source "$(dirname "$0")/recipe.sh"
main_table
