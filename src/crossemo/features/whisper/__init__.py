"""The mean hidden state of Whisper's encoder, on ONNX Runtime."""
