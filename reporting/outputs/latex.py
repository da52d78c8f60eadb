"""Tables as LaTeX that pdfLaTeX, XeLaTeX and LuaLaTeX all accept."""

import re
from itertools import accumulate

from ..draw.tables import Typeset, layout
from ..exhibits import ShownTable
from ..text import printable

MAX_FLOAT_ROWS = 50

_COMMANDS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[*"},  # after \\ or a rule, these would be read as its options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "—": "---",
    "“": "``",
    "”": "''",
    "‘": "`",
    "’": "'",
    "…": r"\ldots{}",
    **{
        char: f"${command}$"
        for char, command in {
            "−": "-",
            "×": r"\times",
            "·": r"\cdot",
            "±": r"\pm",
            "⊥": r"\bot",
            "Δ": r"\Delta",
            "≤": r"\leq",
            "≥": r"\geq",
            "→": r"\rightarrow",
        }.items()
    },
}
_PORTABLE = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


def escape(text: str) -> str:
    """Text that LaTeX prints as it stands."""
    parted = re.sub(r"([-',])(?=\1)", "\\1\0", printable(text))  # doubled, these would become one ligature
    return "".join("{}" if char == "\0" else _character(char) for char in parted)


def _character(char: str) -> str:
    if char in _COMMANDS or _PORTABLE.match(char):
        return _COMMANDS.get(char, char)
    # pdfLaTeX stops at a character that it has no font for.
    return rf"{{\ifdefined\Umathchar {char}\else (U+{ord(char):04X})\fi}}"


def latex_table(table: ShownTable) -> str:
    """A booktabs table to `\\input`: a float no wider than the text, or a longtable if it has many rows."""
    laid = layout(table)
    caption = rf"\caption{{{escape(table.title)}. {escape(table.caption)}}}\label{{tab:{table.name}}}"
    prose = rf"p{{{0.4 / max(1, laid.kinds.count('prose')):.2f}\linewidth}}"
    columns = "".join({"number": "r", "text": "l", "prose": prose}[kind] for kind in laid.kinds)
    head = [r"\toprule", *_spans(laid), _row(laid.headings), r"\midrule"]
    body = [r"\addlinespace " * (down in laid.rules) + _row(row) for down, row in enumerate(laid.rows)]
    if len(laid.rows) > MAX_FLOAT_ROWS:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            *(rf"\begin{{longtable}}{{{columns}}}", rf"{caption}\\"),
            *(*head, r"\endfirsthead", *head, r"\endhead", *body, r"\bottomrule"),
            r"\end{longtable}}",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            *(r"\begin{table*}", r"\centering\small", caption, r"\smallskip"),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\bottomrule", r"\end{tabular}}"),
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""])


def _spans(laid: Typeset) -> list[str]:
    if not laid.spans:
        return []
    ends = accumulate(count for _, count in laid.spans)
    return [
        " & ".join(rf"\multicolumn{{{count}}}{{c}}{{{escape(name)}}}" for name, count in laid.spans) + r" \\",
        "".join(
            rf"\cmidrule(lr){{{end - count + 1}-{end}}}"
            for (name, count), end in zip(laid.spans, ends, strict=True)
            if name
        ),
    ]


def _row(cells: list[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
