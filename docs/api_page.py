"""A MkDocs hook that lists every public name on the API page."""

import banditfw

MODULES = ("objectives", "baselines", "extend", "integration")


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        for module in (banditfw, *(getattr(banditfw, name) for name in MODULES)):
            names = [name for name in module.__all__ if name not in MODULES]
            markdown += f"\n\n## {module.__name__}\n"
            markdown += "".join(f"\n::: {module.__name__}.{name}\n" for name in names)
    return markdown
