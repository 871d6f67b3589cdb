"""A report as one HTML file, which needs no other and runs no script."""

from collections.abc import Mapping

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("agents", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def report_page(template: str, title: str, summary: Mapping[str, object], **values: object) -> str:
    """`template` is a path inside `agents`, and extends `_support/reports/page.html.jinja`."""
    return _TEMPLATES.get_template(template).render(title=title, summary=summary, **values)
