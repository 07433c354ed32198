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
      - Guides:
          - search/recipe.md
          - search/experiments.md
          - search/goals.md
          - search/claims.md
          - search/screen.md
          - search/budget.md
          - search/amend.md
          - search/tuning.md
          - search/minimize.md
      - Reference:
          - search/reference/spaces.md
          - search/reference/behaviour.md
          - search/reference/decisions.md
          - search/reference/methods.md
          - search/reference/optuna.md
  - Estimate from samples:
      - Guides:
          - sampling/estimate.md
          - sampling/judge.md
          - sampling/register.md
          - sampling/audit.md
      - Reference:
          - sampling/reference/sampler.md
          - sampling/reference/intervals.md
          - sampling/reference/audits.md
          - sampling/reference/r.md
  - Compare variants:
      - Guides:
          - splits/sheets.md
          - splits/python.md
      - Reference:
          - splits/reference.md
  - Learn online:
      - Guides:
          - online/learn.md
          - online/torch.md
          - online/matrices.md
          - online/routes.md
          - online/traffic.md
          - online/allocation.md
          - online/completion.md
          - online/research.md
          - online/extend.md
      - Reference:
          - online/reference/learners.md
          - online/reference/default.md
          - online/reference/sets.md
          - online/reference/factored.md
          - online/reference/streams.md
          - online/reference/ucb.md
          - online/reference/completer.md
          - online/reference/papers.md
          - online/reference/departures.md
  - Keep a study:
      - Guides:
          - studies/reports.md
      - Reference:
          - studies/reference/commands.md
          - studies/reference/sheets.md
          - studies/reference/findings.md
  - For any job:
      - files.md
      - storage.md
      - api.md
      - code.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/search.md
      - benchmarks/decisions.md
      - benchmarks/black-box.md
      - benchmarks/sampling.md
      - benchmarks/splits.md
      - benchmarks/online.md
      - benchmarks/ratings.md
