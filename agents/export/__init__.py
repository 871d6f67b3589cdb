"""Policies and games in other tools' formats. Each function says which extra it lacks."""

from agents.export.minari import to_minari
from agents.export.onnx import to_onnx

__all__ = ["to_minari", "to_onnx"]
