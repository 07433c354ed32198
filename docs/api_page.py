"""A MkDocs hook that lists every public name on the API page."""

import banditfw


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        for module in (banditfw, banditfw.objectives, banditfw.baselines, banditfw.extend):
            names = [name for name in module.__all__ if callable(getattr(module, name))]
            markdown += f"\n\n## {module.__name__}\n"
            markdown += "".join(f"\n::: {module.__name__}.{name}\n" for name in names)
    return markdown
