"""The text encoder: choosing it, its tokens, fine-tuning, and its PyTorch and ONNX runtimes."""
