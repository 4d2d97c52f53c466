"""MkDocs hooks that let one set of pages serve both a repository's browser and the site.

They add the README, the changelog and the notebooks as pages, point links at the site's files, and
set formulas as MathML, which a browser shows without scripts or fonts.
"""

import html
import posixpath
import re
import tempfile
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from mkdocs.structure.files import File
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
OUTSIDE_DOCS = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"\[([^\[\]]*)\]\((?!https?:|#)([^)#\s]+)(#[^)]*)?\)")
MATH_FENCE = re.compile(r"^```math\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
FORMULA = re.compile(r'(?<=class="arithmatex">)\\([(\[])(.*?)\\[)\]](?=</)', re.DOTALL)


def run_notebook(notebook):
    """Fill in the notebook's outputs, by running it in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()


def _output_html(output):
    data = output.get("data", {})
    if "image/png" in data:
        source = f"data:image/png;base64,{data['image/png']}"
        return f'<div class="output"><img alt="The figure of the code above" src="{source}"></div>'
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    return f'<pre class="output">{html.escape(output.get("text") or data["text/plain"])}</pre>'


def _notebook_page(path):
    parts = []
    for cell in run_notebook(nbformat.read(path, as_version=4)).cells:
        if cell.cell_type == "code":
            parts += [f"```python\n{cell.source}\n```", *map(_output_html, cell.outputs)]
        else:
            parts.append(cell.source)
    parts.append(
        f'To run this page yourself, take <a href="{path.name}" download>its notebook</a>.'
    )
    return "\n\n".join(parts)


def on_files(files, config):
    for source, page in OUTSIDE_DOCS.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source)))
    for path in sorted((ROOT / "docs" / "notebooks").glob("*.ipynb")):
        page = f"notebooks/{path.stem}.md"
        files.append(File.generated(config, page, content=_notebook_page(path)))
    return files


def _in_site(source):
    """The site's name for a file of the repository, or None if the site does not have it."""
    if source.startswith("docs/"):
        return re.sub(r"\.ipynb$", ".md", source.removeprefix("docs/"))
    return OUTSIDE_DOCS.get(source)


def on_page_markdown(markdown, page, **_):
    folder = posixpath.dirname(page.file.src_uri)
    source_folder = "" if page.file.src_uri in OUTSIDE_DOCS.values() else f"docs/{folder}"

    def relinked(link):
        text, target, section = link.groups("")
        source = posixpath.normpath(posixpath.join(source_folder, target))
        if not (ROOT / source).exists():
            return link[0]  # MkDocs reports it, if it is a link at all.
        if (name := _in_site(source)) is None:
            return text
        return f"[{text}]({posixpath.relpath(name, folder or '.')}{section})"

    return MATH_FENCE.sub(r"$$\n\1\n$$", LINK.sub(relinked, markdown))


def on_page_content(content, **_):
    def as_mathml(formula):
        return convert(
            html.unescape(formula[2]), display="block" if formula[1] == "[" else "inline"
        )

    return FORMULA.sub(as_mathml, content)
