"""Train GROD inside Transformers' own Trainer: python with_trainer.py DATA.csv [BACKBONE]"""

import csv
import sys
import tempfile

import transformers
from torch import Tensor, nn

import grod


class GrodModel(nn.Module):
    def __init__(self, backbone: str, num_classes: int) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(backbone)
        self.head = grod.GrodHead(self.encoder.config.hidden_size, num_classes)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        hidden = self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask[:, :, None]
        features = (hidden * mask).sum(dim=1) / mask.sum(dim=1)
        return {"loss": self.head.loss(features, labels), "logits": self.head(features)}


def main(
    data: str, backbone: str = "sentence-transformers/all-MiniLM-L6-v2", lr: str = "2e-4"
) -> None:
    with open(data, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    names = sorted({row["label"] for row in rows})
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
    dataset = [
        {**tokenizer(row["text"], truncation=True), "labels": names.index(row["label"])}
        for row in rows
    ]

    transformers.set_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=32,
            num_train_epochs=5,
            learning_rate=float(lr),
            report_to=[],
        )
        model = GrodModel(backbone, len(names))
        trainer = transformers.Trainer(
            model, settings, train_dataset=dataset, processing_class=tokenizer
        )
        trainer.train()
        logits, labels, _ = trainer.predict(dataset)
    # The last logit means "unknown".
    print(f"training accuracy: {(logits[:, :-1].argmax(axis=1) == labels).mean():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
