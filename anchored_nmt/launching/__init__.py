"""Run fairseq-train on a prepared run, and display its progress."""
