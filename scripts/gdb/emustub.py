"""What emustub adds to gdb. `emustub debug` loads this file; in any other gdb, `source` it.

Each module in emustub_gdb/ is one feature, which its `install` sets up.
"""

import importlib
import os
import pkgutil
import sys


def load_emustub_features(folder: str) -> None:
    if "emustub_gdb" in sys.modules:
        return
    sys.dont_write_bytecode = True
    sys.path.append(folder)
    for module in pkgutil.iter_modules([os.path.join(folder, "emustub_gdb")]):
        importlib.import_module(f"emustub_gdb.{module.name}").install()


load_emustub_features(os.path.dirname(os.path.abspath(__file__)))
