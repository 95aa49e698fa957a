site_name: bareface
site_description: Find, uncover, restore and recognise partly covered faces in 3D scans and depth frames
strict: true
exclude_docs: "*.py*"
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # or every reader's browser would fetch it from another site
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub does

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            show_labels: false
            filters: ["!^_"]
            extensions: [docs/field_comments.py]

nav:
  - index.md
  - Tutorials:
      - tutorials/door.md
      - tutorials/clean.md
      - tutorials/evaluate.md
  - How-to:
      - doors.md
      - recordings.md
      - calibration.md
      - cleaning.md
      - encryption.md
      - deployment.md
      - clusters.md
      - evaluate.md
  - Reference:
      - commands.md
      - python.md
      - api.md
      - inputs.md
      - gallery.md
      - service.md
      - simulator.md
      - datasets.md
      - accuracy.md
      - performance.md
      - claims.md
      - sweeps.md
  - Explanation:
      - method.md
      - model-card.md
      - colombo.md
      - zohra.md
      - privacy.md
      - architecture.md
