project = "bayesreg"
author = "The bayesreg developers"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
exclude_patterns = ["_build", "jupyter_execute", "**/.ipynb_checkpoints"]

html_theme = "sphinx_book_theme"
html_title = "bayesreg"
# Anything in the navbar brings a second, hidden pair of menu buttons, and the theme would wire up only those.
html_theme_options = {"footer_content_items": [], "navbar_persistent": []}
html_static_path = ["_static"]
html_css_files = ["manual.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
mathjax4_config = {"output": {"displayOverflow": "linebreak"}}

# Pages with code run on every build. The notebooks show their stored outputs; the tests run them.
nb_execution_mode = "force"
nb_execution_excludepatterns = ["*.ipynb"]
nb_execution_timeout = 600
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_output_stderr = "remove"
# A slider is dead without a kernel. Its figure is a separate output, and stays.
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]
nb_ipywidgets_js = {}

autodoc_member_order = "bysource"
autodoc_typehints = "none"
