site_name: banditfw
strict: true
theme: readthedocs
hooks: [docs/api_page.py]
exclude_docs: "*.py*"
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - Find the best setting:
      - experiments.md
      - goals.md
      - claims.md
      - budget.md
      - tuning.md
      - minimize.md
  - Estimate from samples:
      - sampling.md
      - judge.md
      - register.md
      - audit.md
  - Work for weeks:
      - studies.md
      - amend.md
      - reports.md
  - Learn online:
      - online.md
      - matrices.md
      - routes.md
      - allocation.md
      - completion.md
      - research.md
      - extend.md
  - Reference:
      - learners.md
      - sets.md
      - spaces.md
      - intervals.md
      - integration.md
      - files.md
      - storage.md
      - api.md
  - Background:
      - benchmarks.md
      - departures.md
      - code.md
