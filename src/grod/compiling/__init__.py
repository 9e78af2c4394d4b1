"""Known architectures as ONNX graphs, written straight from their layers in a moment."""
