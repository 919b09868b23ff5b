#!/usr/bin/env bash
# Every method of the paper on English and French. recipe.sh gives the arguments.
OTHER=fr
source "$(dirname "$0")/recipe.sh"
main_table
