"""Packages that only some features need."""

import importlib
from types import ModuleType


def require(package: str, extra: str) -> ModuleType:
    """Import a package, or fail with the command that installs it."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        message = f'This needs {package}. Install it with: pip install "rpmx[{extra}]"'
        raise ModuleNotFoundError(message, name=package) from error
