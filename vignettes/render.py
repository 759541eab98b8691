"""Run the vignettes, and write each as one HTML file that needs no network.

python vignettes/render.py [--output FOLDER] [NAME.md ...]
"""

import argparse
import base64
import os
import tempfile
from pathlib import Path

import jinja2
import jupytext
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbclient import NotebookClient
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from traitlets.config import Config

from ficpy.reports.page import templates

HERE = Path(__file__).resolve().parent
# Sharp figures, whatever the reader's screen.
KERNEL_ARGUMENTS = ["--InlineBackend.figure_formats=svg", "--HistoryManager.enabled=False"]
KERNEL_ENVIRONMENT = {"MPLBACKEND": "inline"}


def mathml(latex, options):
    return convert(latex, display="block" if options["display_mode"] else "inline")


def page_template():
    markdown = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=mathml)
    formatter = HtmlFormatter(nowrap=True)
    environment = templates()
    environment.loader = jinja2.ChoiceLoader([jinja2.FileSystemLoader(HERE), environment.loader])
    environment.filters["markdown"] = lambda text: Markup(markdown.render(text))
    environment.filters["python"] = lambda code: Markup(highlight(code, PythonLexer(), formatter))
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.globals["code_style"] = Markup("\n".join(formatter.get_token_style_defs(".code")))
    return environment.get_template("page.html")


def render(source, folder):
    notebook = jupytext.read(source)
    with tempfile.TemporaryDirectory() as private:
        # A socket file, where the system has them, keeps the kernel off the network.
        sockets = {"transport": "ipc", "ip": f"{private}/kernel"} if os.name == "posix" else {}
        client = NotebookClient(
            notebook,
            config=Config({"KernelManager": sockets}),
            kernel_name="python3",
            extra_arguments=KERNEL_ARGUMENTS,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},  # Files that it writes land beside its page.
        )
        client.execute(env=os.environ | KERNEL_ENVIRONMENT)
    title = notebook.cells[0].source.splitlines()[0].lstrip("# ")
    target = folder / f"{source.stem}.html"
    target.write_text(page_template().render(title=title, cells=notebook.cells), encoding="utf-8")
    return target


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="*", type=Path, help="by default, all of them")
    parser.add_argument("--output", type=Path, default=HERE / "html")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    for source in options.sources or sorted(HERE.glob("*.md")):
        print(render(source, options.output), flush=True)


if __name__ == "__main__":
    main()
