"""Finding the plugins."""

import importlib
import pkgutil
from collections.abc import Mapping

import plugins
from bridge import core
from bridge.registry import Registry


def load_plugins(env: Mapping[str, str]) -> Registry:
    registry = Registry([core.plugin])
    for module in pkgutil.iter_modules(plugins.__path__, "plugins."):
        if plugin := getattr(importlib.import_module(module.name), "plugin", None):
            registry.add(plugin)
    return registry
