"""Run, build and quantise an export's ONNX graph. Imports no torch."""
