"""Gearshift under ONNX Runtime's name. gearshift.replace_onnxruntime() puts it on the path."""

from pkgutil import extend_path

from gearshift import *  # noqa: F403

from . import capi as capi

# The release whose interface this follows. The egg-info beside this folder names it too: a wheel
# would leave a dist-info out.
__version__ = "1.32.0"

# Its tools that only rewrite models, such as `quantization`, still come from an installed copy.
__path__ = extend_path(__path__, __name__)  # noqa: F405


def get_version_string() -> str:
    return __version__
