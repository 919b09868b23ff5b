"""Run by COMET's Python: saves an untrained model in a directory, and prints its scores of the samples on stdin."""

import json
import sys
from pathlib import Path

import pytorch_lightning as lightning
import yaml
from comet.models import RegressionMetric
from transformers import BertConfig, BertTokenizerFast

output_directory, samples = Path(sys.argv[1]), json.load(sys.stdin)
words = sorted({word for sample in samples for text in sample.values() for word in text.split()})
(encoder := output_directory / "encoder").mkdir(parents=True)
(encoder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
BertTokenizerFast(str(encoder / "vocab.txt")).save_pretrained(encoder)
shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
BertConfig(vocab_size=len(words) + 5, max_position_embeddings=32, **shape).save_pretrained(encoder)

lightning.seed_everything(0)
model = RegressionMetric(
    encoder_model="BERT", pretrained_model=str(encoder), load_pretrained_weights=False, hidden_sizes=[16]
)
trainer = lightning.Trainer(accelerator="cpu", logger=False)
trainer.strategy.connect(model)
trainer.save_checkpoint(output_directory / "checkpoints" / "model.ckpt")
(output_directory / "hparams.yaml").write_text(yaml.dump(dict(model.hparams)))
print(json.dumps(model.predict(samples, gpus=0, progress_bar=False).scores))
