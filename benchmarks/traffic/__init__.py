"""What grod does with real traffic: the figures of docs/guides/traffic.md."""
