site_name: earthrecord
site_description: Test AI agents on four decades of raw satellite data.
use_directory_urls: false  # so that the pages also open from the disk

theme:
  name: material
  font: false  # web fonts would be requests to another host
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks:
  - docs/site_hooks.py
exclude_docs: |
  *.py
  __pycache__/

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - quickstart.md
  - concepts.md
  - troubleshooting.md
  - Guides:
      - guides/download.md
      - guides/sandbox.md
      - guides/models.md
      - guides/local-models.md
      - guides/studies.md
      - guides/cost.md
      - guides/small-disk.md
      - guides/cluster.md
      - guides/coding-agents.md
      - guides/agents.md
      - guides/runs.md
      - guides/reports.md
      - guides/audit.md
      - guides/answers.md
      - guides/tutorial.md
      - guides/draft.md
      - guides/own-benchmark.md
      - guides/other-stacks.md
      - guides/suites.md
      - guides/verifier.md
      - guides/authors-tool.md
  - Reference:
      - reference/command-line.md
      - reference/python.md
      - reference/environment.md
      - reference/scoring.md
      - reference/statistics.md
      - reference/endings.md
      - reference/limits.md
      - reference/sandbox.md
      - reference/isolation.md
      - reference/data-folder.md
      - reference/study-folder.md
      - reference/benchmark-file.md
      - reference/drafting.md
      - reference/rasters.md
      - reference/catalogues.md
      - reference/sample.md
      - reference/suite-rules.md
      - reference/verifier-tasks.md
  - The project:
      - status.md
      - measurements.md
      - development.md
