# For fairseq-hydra-train; docs/guides/fairseq.md has the command. The values are those of --size paper.
common:
  user_dir: ???
  log_format: simple
task:
  _name: anchored_translation
  data: ???
  plan_updates: 100000
model:
  _name: anchored_transformer
criterion:
  _name: anchored_loss
optimizer:
  _name: fused_adam
lr_scheduler:
  _name: planned
  warmup_updates: 2000
optimization:
  lr: [0.0003]
  clip_norm: 5
  update_freq: [1]
dataset:
  max_tokens: 4000
checkpoint:
  no_epoch_checkpoints: true
distributed_training:
  ddp_backend: legacy_ddp
