"""The valid values of --method, --pretrain and --size. This file imports nothing, so that --help is fast."""

METHODS = ("bootstrap", "gloss", "at", "bi-view", "unmt", "unmt-uwet", "unmt-swet", "word-by-word")
DEFAULT_METHOD = "bootstrap"
PRETRAININGS = ("none", "mlm", "acp")
SIZE_NAMES = ("tiny", "compact", "small", "paper", "paper-large")
