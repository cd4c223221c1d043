"""Gearshift against llama.cpp, on the same GGUF files."""
