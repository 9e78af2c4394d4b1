"""The one training loop: splits, batches, devices and checkpoints."""
