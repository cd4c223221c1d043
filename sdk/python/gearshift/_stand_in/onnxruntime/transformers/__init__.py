"""TypeHelper is ours. The optimiser's modules come from an installed copy, if there is one."""

import sys
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
sys.path += __path__[1:]  # They import each other by their bare names.
