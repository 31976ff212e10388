"""The command's options."""

import argparse
import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from bayesreg.priors.base import FAMILIES, Prior
from bayesreg.priors.lq import Gaussian, Laplace, prior_of

# Members of a family that have names of their own.
_NAMED_PRIORS = {"laplace": Laplace(), "lasso": Laplace(), "gaussian": Gaussian(), "ridge": Gaussian()}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see bayesreg --help)")


def _shape_argument(family: type[Prior]) -> str | None:
    """The argument that picks a member of the family, such as q. It comes before alpha."""
    first = next(iter(inspect.signature(family).parameters))
    return None if first == "alpha" else first


def _prior_choices() -> str:
    choices = list(_NAMED_PRIORS)
    for name, family in FAMILIES.items():
        argument = _shape_argument(family)
        if argument is None:
            choices.append(name)
        elif argument in family.default_shape:
            choices.append(f"{name}[:{argument.upper()}]")
        else:
            choices.append(f"{name}:{argument.upper()}")
    return f"{', '.join(choices)}, or a number q"


def _prior(text: str) -> Prior:
    """From NAME, NAME:VALUE or a bare q."""
    name, _, value = text.partition(":")
    return prior_of(float(text)) if _is_number(text) else _member(_full_name(name), value)


def _split(word: str) -> list[str]:
    return word.replace(",", " ").split() or [word]


def _is_the_file(word: str, options: argparse.Namespace) -> bool:
    """Whether the last word after --prior is no prior, but the file that the other options need."""
    path = Path(word)
    try:
        for text in _split(word):
            _prior(text)
    except ValueError:
        return path.exists() or path.suffix[1:].isalpha()
    return path.is_file() and bool(options.target or options.formula)


def _priors(words: list[str]) -> dict[str, Prior]:
    """Each different prior, under its name in the ranking."""
    priors = {}
    for word in words:
        if re.fullmatch(r"([^,]*:\d+|0),\d+", word):
            raise ValueError(
                f"{word!r} seems to have a decimal comma: write a point, or spaces between priors"
            )
        for text in _split(word):
            prior = _prior(text)
            priors[str(prior)] = prior
    return priors


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _member(name: str, value: str) -> Prior:
    argument = _shape_argument(FAMILIES[name]) if name in FAMILIES else None
    if argument is None:
        if value:
            raise ValueError(f"{name} takes no value, but got {value!r}")
        return _NAMED_PRIORS.get(name) or FAMILIES[name].from_shape()
    family = FAMILIES[name]
    if not value and argument in family.default_shape:
        return family.from_shape(**family.default_shape)
    if not _is_number(value):
        raise ValueError(f"{name} needs a number for {argument}: write {name}:{argument.upper()}")
    return family.from_shape(**family.default_shape | {argument: float(value)})


def _full_name(typed: str) -> str:
    """The name that is `typed`, or the only one that starts so, ignoring case and hyphens."""
    start = typed.lower().replace("-", "")
    names = {name.replace("-", ""): name for name in (*_NAMED_PRIORS, *FAMILIES)}
    if start in names:
        return names[start]
    matches = [name for letters, name in names.items() if letters.startswith(start)]
    if not start or not matches:
        raise ValueError(f"{typed!r} is not a prior: use {_prior_choices()}")
    if len({_NAMED_PRIORS.get(name, name) for name in matches}) > 1:
        raise ValueError(f"{typed!r} could be {' or '.join(matches)}")
    return matches[0]


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", "\\t") else text
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"use one ASCII character, or tab, not {text!r}")
    return separator


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    """The options, with those of --prior as `priors`."""
    parser = _parser()
    options = parser.parse_args(arguments)
    for words in options.prior:
        if options.file is None and len(words) > 1 and _is_the_file(words[-1], options):
            options.file = Path(words.pop())
    try:
        options.priors = _priors([word for words in options.prior for word in words] or ["laplace"])
    except ValueError as error:
        parser.error(f"argument --prior: {error}")
    return options


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bayesreg", description="Compare the exact MAP with the full posterior.")
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        help="a CSV, TSV, xlsx or Parquet file (default: the bundled diabetes data)",
    )
    add("--target", metavar="COLUMN", help="the column to predict; all others are features")
    add(
        "--prior",
        action="append",
        nargs="+",
        default=[],
        help=f"{_prior_choices()}. Several are ranked, and the best is fitted (default: laplace)",
    )
    add("--alpha", type=float, help="the prior's strength, on standardised columns (default: fitted)")
    add("--beta", type=float, help="the noise precision, 1/variance (default: fitted)")
    add("--method", choices=["auto", "pymc", "gibbs"], default="auto", help="the sampler (default: auto)")
    add("--seed", type=int, default=0, help="the seed of the draws (default: 0)")
    add("--plot", type=Path, metavar="OUT.png", help="save the figure, as png, pdf or svg")
    add("--drop", action="extend", nargs="+", default=[], metavar="COLUMN", help="columns to leave out")
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, . or , (default: as the file shows)",
    )
    add("--sep", type=_separator, help="the separator (default: found from the header)")
    add("--encoding", default="utf-8", help="the file's text encoding (default: utf-8)")
    add("--sheet", help="the workbook's sheet (default: the one with the target)")
    add("--na", action="extend", nargs="+", default=[], metavar="VALUE", help="more values that mark a gap")
    add(
        "--categories",
        action="extend",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="columns whose cells are levels as written, such as numeric codes",
    )
    add("--formula", help="such as 'np.log(y) ~ x + group', in place of --target")
    add("--weights", metavar="COLUMN", help="the column of the rows' relative precisions")
    add("--out", type=Path, metavar="OUT.csv", help="save the table of coefficients")
    add("--save", type=Path, metavar="FIT.nc", help="save the posterior, for bayesreg.load")
    return parser
