"""Ways to run the network: ONNX Runtime, TorchScript, or eager PyTorch."""
