"""The device's kernels. Every module here is imported, and then every module of a folder here."""

import importlib
import pkgutil

for _module in sorted(pkgutil.walk_packages(__path__, f"{__name__}."), key=lambda module: module.name.count(".")):
    importlib.import_module(_module.name)
