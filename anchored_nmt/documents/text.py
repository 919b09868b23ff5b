"""Plain text, line by line."""

from anchored_nmt.documents.rewriting import RewritePass


def rewrite_text(job: RewritePass) -> bytes:
    lines = enumerate(job.decode_text().split("\n"), 1)
    return job.encode_text("\n".join(job.translate_text(line, f"line {line_number}") for line_number, line in lines))
