"""ONNX exports, with the score and the decision inside the graph."""
