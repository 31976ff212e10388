"""The files that the command writes."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from bayesreg._util.text import printable
from bayesreg.results.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_outputs(options: argparse.Namespace) -> None:
    """Before the work starts, so that none of it is wasted."""
    taken = {"the input file": options.file} if options.file else {}
    for option, path in {"--out": options.out, "--save": options.save, "--plot": options.plot}.items():
        if path is None:
            continue
        if not path.parent.is_dir():
            raise ValueError(f"{option}: there is no folder {str(path.parent)!r}")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"{option}: cannot write a file at {str(path)!r}")
        for role, other in taken.items():
            if (
                path.samefile(other)
                if path.exists() and other.exists()
                else path.resolve() == other.resolve()
            ):
                raise ValueError(f"{option} would overwrite {role}, {str(other)!r}")
        taken[f"the file of {option}"] = path
    if options.out and options.out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".tsv"):
        raise ValueError(f"--out writes CSV, so give it a name that ends in .csv, not {str(options.out)!r}")
    if options.plot:
        _prepare_plot(options.plot)


def _prepare_plot(path: Path) -> None:
    from matplotlib.backend_bases import FigureCanvasBase

    # PGF needs TeX.
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise ValueError(f"--plot needs a name that ends in .png, .pdf or .svg, not {str(path)!r}")
    import matplotlib

    matplotlib.use("agg")


def _as_text(name: str) -> str:
    """A spreadsheet would take these for formulas."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def write_outputs(result: Comparison, options: argparse.Namespace) -> None:
    if options.out or options.save or options.plot:
        print()
    if options.out:
        # Without the byte-order mark, Excel garbles names that are not ASCII.
        result.table.rename(index=_as_text).to_csv(options.out, index_label="feature", encoding="utf-8-sig")
        print(printable(f"Saved the table to {options.out}"))
    if options.plot:
        import matplotlib.pyplot as plt

        figure = cast("Figure", result.plot().figure)
        plt.close(figure)
        figure.savefig(options.plot, dpi=150, bbox_inches="tight")
        print(printable(f"Saved the figure to {options.plot}"))
    if options.save:
        result.posterior.save(options.save)
        print(printable(f"Saved the posterior to {options.save}"))
