"""The fork server imports this module, so that no command imports grader, builds its parser or compiles templates."""

import gc
import importlib
import pkgutil
from pathlib import Path

import grader
from grader.cli.arguments import build_parser
from grader.reports.html_renderer import get_template_environment

# None of these imports NumPy, whose threads must not be in a process that forks.
_PACKAGES = ("authoring", "cli", "course", "feedback", "grading", "problems", "repair", "reports", "submissions")
_MODULES = ("grader.sandbox.linux.backend", "jinja2", "msgspec", "platformdirs", "pytest", "yaml")
_TEMPLATE_PACKAGES = ("grader.reports", "grader.reports.html")


def _preload():
    for name in _MODULES:
        importlib.import_module(name)
    for package in _PACKAGES:
        for module in pkgutil.iter_modules([Path(grader.__file__).with_name(package)], f"grader.{package}."):
            importlib.import_module(module.name)
    for environment in map(get_template_environment, _TEMPLATE_PACKAGES):
        for name in environment.list_templates(["html"]):
            environment.get_template(name)
    build_parser()
    gc.freeze()


_preload()
