"""The inner modules of onnxruntime that clients import from, and its C library."""
