"""Sphinx's settings. The pages are those that `python -m website` has gathered."""

from importlib.metadata import version as installed
from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexers

project = "hbelief"
release = installed("hbelief")
extensions = ["myst_nb", "sphinx_copybutton"]
exclude_patterns = ["attached"]

myst_enable_extensions = ["attrs_inline"]
# These are GitHub's anchors, so that one link serves both.
myst_heading_anchors = 4
# Dashes and quotes stay as they were typed, since options such as --out stand in the text.
smartquotes = False
lexers["csv"] = TextLexer()

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_show_tb = True
nb_execution_timeout = 900
nb_merge_streams = True

# In a docstring, `name` is a link if it is a public name, and otherwise code.
default_role = "py:obj"
highlight_language = "pycon"
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "furo"
html_title = f"hbelief {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_extra_path = [str(Path(__file__).parent.parent / "build" / "site-sources" / "attached")]
html_copy_source = False
html_show_copyright = False
