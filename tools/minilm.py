"""Downloads the published all-MiniLM-L6-v2 from Hugging Face into downloads/minilm."""

from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FOLDER = Path(__file__).resolve().parents[1] / "downloads" / "minilm"


def download(name: str = "onnx/model.onnx") -> Path:
    """The path of one of the repository's files. One that is already here needs no network."""
    if not (FOLDER / name).is_file():
        hf_hub_download(REPOSITORY, name, local_dir=FOLDER)
    return FOLDER / name


if __name__ == "__main__":
    print(download())
