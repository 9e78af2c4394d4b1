"""The one training loop: splits, batches, devices and checkpoints."""

CHECKPOINT_FILE = "checkpoint.safetensors"
