title: Pre-training Graph Convolutional Networks
author: the gcnpt authors
copyright: "2027"

# Deployment fills in the address, and adds the Colab and Binder buttons: .github/fill_address.py.
repository:
  url: ""
  branch: published

execute:
  execute_notebooks: "off"  # the notebooks are committed with their outputs

exclude_patterns: [".*", _build, book/results]

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, html_image]

html:
  home_page_in_navbar: true
  favicon: _static/favicon.svg

bibtex_bibfiles: [book/references.bib]

sphinx:
  local_extensions: {chapter_cells: book/_ext}  # puts the directory on the import path
  recursive_update: true  # adds to Jupyter Book's theme options instead of replacing them
  config:
    # The whole list, because Jupyter Book's default has sphinx_thebe, which declares a JavaScript
    # constant twice on every page.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx.ext.viewcode
      - sphinx-mathjax-offline
      - sphinxcontrib.bibtex
      - chapter_cells
      - citations
      - figure_alt
      - search_ranking
    chapter_downloads:  # files in book/results
      notebooks/15-results: [runs.csv, strong-controls.csv, settings.json]
      notebooks/16-reading-results: [runs.csv, strong-controls.csv]
      notebooks/17-speed: [speed.csv, speed-h200.csv]
      notebooks/20-your-graph: [adaptation.csv, completion-features.csv]
      notebooks/24-masked-autoencoders: [ssl.csv]
    include_patterns: [book/*.md, notebooks/*.ipynb]
    # The default adds a header with a second, hidden menu button, which takes the theme's click
    # listener: on a phone, the visible button would do nothing.
    html_theme_options: {navbar_persistent: []}
    html_context: {default_mode: auto}  # light or dark, as the reader's system prefers
    myst_heading_anchors: 3
    nb_render_markdown_format: myst  # displayed Markdown may hold tables, maths and links
    autodoc_member_order: bysource
    autodoc_typehints: none  # the docstrings give the shapes, which say more
    autodoc_preserve_defaults: true
    toc_object_entries: false
    default_role: code  # `x` in a docstring is code, as in Markdown
    autodoc_inherit_docstrings: false  # otherwise `forward` shows nn.Module's
    napoleon_numpy_docstring: false
    napoleon_use_ivar: true  # "Attributes:" describes a dataclass's fields without redefining them
    bibtex_default_style: plain
    bibtex_cite_id: "cite-{bibliography_count}-{key}"
