"""What grod does with real traffic: the figures of docs/research/traffic.md."""
