"""Imports point up the list of layers, never down."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = [
    "core _errors",
    "ir",
    "staging",
    "schema",
    "ops",
    "library",
    "analysis",
    "frontend",
    "passes",
    "backend_cce",
    "compiler",
    "runtime debugger",
    "timing",
    "tuning",
    "emulation",
    "language",
    "torch_ops",
    "tools __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
# The backend is told everything through the IR.
HIDDEN_FROM_BACKEND = {"frontend", "passes"}


def layer_of(module):
    package, _, rest = module.partition(".")
    return rest.partition(".")[0] if package == "pypto_pro" else package


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (layer_of(module) for module in modules if module.startswith(("pypto_pro.", "backend_cce")))


@pytest.mark.parametrize("package", ["pypto_pro", "backend_cce"])
def test_no_layer_imports_one_above_it(package):
    wrong = []
    for path in (ROOT / package).rglob("*.py"):
        layer = layer_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        if layer == "__init__":
            continue
        hidden = HIDDEN_FROM_BACKEND if layer == "backend_cce" else set()
        used = set(imported_layers(path)) - {"__version__"}
        wrong += [f"{path.name} imports {other}" for other in used if LEVEL[other] > LEVEL[layer] or other in hidden]
    assert not wrong
