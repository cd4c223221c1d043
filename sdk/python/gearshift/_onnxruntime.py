"""Puts Gearshift in ONNX Runtime's place, and has the switches that belong to no session."""

import importlib
import sys
import warnings
from types import ModuleType

from gearshift._errors import UnsupportedError
from gearshift._host import PACKAGE

# It holds a package and its metadata. As a folder on the path, it also answers find_spec and
# importlib.metadata, and reaches the processes that multiprocessing starts.
_STAND_IN = str(PACKAGE / "_stand_in")


def replace_onnxruntime() -> None:
    """From now on, `import onnxruntime` gives Gearshift. Call it before a library imports that."""
    if _STAND_IN in sys.path:
        sys.path.remove(_STAND_IN)
    sys.path.insert(0, _STAND_IN)
    loaded = sys.modules.get("onnxruntime")
    if not (getattr(loaded, "__file__", None) or "").startswith(_STAND_IN):
        former = [sys.modules.pop(name) for name in list(sys.modules) if _is_theirs(name)]
        if loaded is not None and (holders := _libraries_holding(former)):
            warnings.warn(
                f"{', '.join(holders)} imported ONNX Runtime before replace_onnxruntime(), and "
                "will go on using it; make this call first",
                RuntimeWarning,
                stacklevel=2,
            )
    importlib.import_module("onnxruntime")


def _is_theirs(module_name: object) -> bool:
    return isinstance(module_name, str) and module_name.partition(".")[0] == "onnxruntime"


def _libraries_holding(former: list[ModuleType]) -> list[str]:
    """The program itself may well keep both, to compare them."""
    theirs = {id(each) for module in former for each in (module, _session_class(module)) if each}
    names = {
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if not theirs.isdisjoint(map(id, list(getattr(module, "__dict__", {}).values())))
    }
    return sorted(names - {"__main__", "__mp_main__"})


def _session_class(module: ModuleType) -> object:
    return getattr(module, "__dict__", {}).get("InferenceSession")


def set_seed(seed: int) -> None:
    raise UnsupportedError("Gearshift has no seed for all models; give each random node its own")


def set_default_logger_verbosity(level: int) -> None:
    """Ignored: debug messages have one level."""


def disable_telemetry_events() -> None:
    """Ignored: Gearshift has no telemetry."""


def enable_telemetry_events() -> None:
    """Ignored: Gearshift has no telemetry."""


def preload_dlls(*_: object, **__: object) -> None:
    """Ignored: a backend loads the libraries that it needs."""
