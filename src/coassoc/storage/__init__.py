"""Pickles that outlive the layout of the code."""

from __future__ import annotations

from importlib.machinery import ModuleSpec


class OldModuleFinder:
    """Supplies the modules that pickles of format 1 name and that are gone.

    It comes last in `sys.meta_path`, so it is asked only for a module that nobody else has.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("coassoc."):
            return None
        from coassoc.storage import version1

        return version1.old_module(name)
