"""Gives way to graft's stand-in, in any program that has this folder's parent on PYTHONPATH."""

import graft

graft.replace_onnxruntime()
