"""anchored-nmt for fairseq: pass this directory as --user-dir. Importing it registers everything."""

from fairseq_plugins import criterion, model, optimizers, patches, speech, student, tasks

__all__ = ["criterion", "model", "optimizers", "speech", "student", "tasks"]

patches.apply_patches()
