"""One HTML page with its style and pictures inside it. It runs no script and fetches nothing."""

import base64
import html
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from bayeszoo.display import Section, section_html
from bayeszoo.exports.cell_text import under_headings
from bayeszoo.reports.parts import Part
from bayeszoo.support.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PIXELS_PER_INCH = 100
_STYLE = """
body { margin: 2.5rem auto; padding: 0 1.2rem; max-width: 54rem; background: white; color: #1d232a;
  font: 16px/1.55 system-ui, sans-serif; }
h1, h2, p, figcaption { overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; line-height: 1.25; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 0.6rem; border-bottom: 1px solid #d5dae0;
  break-after: avoid; }
p { margin: 0.45rem 0; }
section { overflow-x: auto; }
table { border-collapse: collapse; margin: 0.7rem 0; font-size: 0.9rem;
  font-variant-numeric: tabular-nums; border-bottom: 1px solid #1d232a; }
thead { border-bottom: 1px solid #1d232a; }
th, td { padding: 0.22rem 0.65rem; text-align: right; font-weight: normal; }
thead th { font-weight: 600; }
tbody th { text-align: left; min-width: 8rem; }
tbody tr:nth-child(even) { background: #f3f5f7; }
tbody tr.group { background: none; }
tr.group th { font-weight: 600; padding-top: 0.5rem; }
figure { margin: 1.5rem 0; break-inside: avoid; }
img { max-width: 100%; }
figcaption { font-size: 0.88rem; color: #505a66; }
"""


def page(title: str, parts: Iterable[Part]) -> str:
    """The parts in order under a title. A figure's caption is its label: see `set_label`."""
    heading = html.escape(title)
    body = [_section(part) if isinstance(part, Section) else _figure(part) for part in parts]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{heading}</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
            f"<h1>{heading}</h1>",
            *body,
            "</body>\n</html>\n",
        ]
    )


def write_page(title: str, parts: Iterable[Part], path: str | os.PathLike[str]) -> Path:
    """Write `page(title, parts)`. An earlier file stays until the new one is whole."""
    with replacing(path) as scratch:
        scratch.write_text(page(title, parts), encoding="utf-8")
    return Path(path).expanduser()


def _section(section: Section) -> str:
    heading = f"<h2>{html.escape(section.heading)}</h2>\n" if section.heading else ""
    table = section.table
    headings: list[int] = []
    if table is not None and table.attrs.get("grouped"):
        table, headings = under_headings(table)
    content = section_html(Section("", table, section.text))
    if headings:
        head, body = content.split("<tbody>")
        first, *rows = body.split("<tr>")
        tags = ('<tr class="group">' if at in headings else "<tr>" for at in range(len(rows)))
        content = f"{head}<tbody>{first}{''.join(map(str.__add__, tags, rows))}"
    return f"<section>\n{heading}{content}\n</section>"


def _figure(figure: "Figure") -> str:
    from bayeszoo.plots.canvas import png

    caption = html.escape(str(figure.get_label()))
    source = "data:image/png;base64," + base64.b64encode(png(figure)).decode()
    width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
    return (
        f'<figure>\n<img src="{source}" width="{width}" alt="{caption}">\n'
        f"<figcaption>{caption}</figcaption>\n</figure>"
    )
