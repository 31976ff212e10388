"""Numba, scikit-learn and notebooks all ask for signatures, which evaluates the annotations."""

import inspect
import pkgutil
from importlib import import_module

import bayesreg


def functions_of(module):
    own = [value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__]
    methods = [getattr(cls, name, None) for cls in filter(inspect.isclass, own) for name in vars(cls)]
    return [value for value in (*own, *methods) if inspect.isfunction(value) or inspect.ismethod(value)]


def test_every_annotation_can_be_evaluated():
    names = [module.name for module in pkgutil.walk_packages(bayesreg.__path__, "bayesreg.")]
    modules = [import_module(name) for name in names if name != "bayesreg.__main__"]
    functions = [function for module in modules for function in functions_of(module)]
    assert bayesreg.Model.map in functions
    faults = []
    for function in functions:
        try:
            inspect.signature(function)
        except NameError as error:
            faults.append(f"{function.__qualname__}: {error}")
    assert faults == []
