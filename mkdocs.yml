# The manual as a site. `make site` builds it. It asks no other host for anything.
site_name: fairaudit
site_description: Audit a model's score for bias along continuous attributes, and correct it.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/site_hooks.py
extra_css:
  - site.css

theme:
  name: material
  font: false
  palette:
    primary: blue grey
    accent: deep orange
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search:
      separator: '[\s\-.,:()]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Learn:
      - A first audit: notebooks/first-audit.md
      - Choosing and correcting a model: notebooks/scikit-learn.md
      - The paper's method: notebooks/paper-method.md
  - Use:
      - python.md
      - auditing.md
      - recipes.md
      - inputs.md
      - reviews.md
      - deploying.md
      - scaling.md
      - plugins.md
  - Check:
      - method.md
      - benchmarks.md
      - paper.md
  - Look up:
      - api.md
      - api-metrics.md
      - api-sklearn.md
      - api-contract.md
      - api-testing.md
      - reference.md
      - formats.md
      - changelog.md
      - development.md
